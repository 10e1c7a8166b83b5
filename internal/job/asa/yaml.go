package asa

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

const commentWidth = 110

// page is a job file being written. It is written as text, for its layout and comments; everything that comes
// from the definition passes through scalar, block or comment, and so stays text.
type page struct {
	strings.Builder
	depth int
	todos int
}

func (p *page) line(format string, args ...any) {
	fmt.Fprintf(p, strings.Repeat("  ", p.depth)+format+"\n", args...)
}

func (p *page) gap() { p.WriteByte('\n') }

// set writes a setting, unless its value is empty.
func (p *page) set(key, text string) {
	if text != "" {
		p.line("%s: %s", key, scalar(text))
	}
}

func (p *page) under(key string, write func()) {
	p.line("%s:", quoted(key))
	p.depth++
	write()
	p.depth--
}

func (p *page) comment(format string, args ...any) {
	words := strings.FieldsFunc(plain(fmt.Sprintf(format, args...)), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	for len(words) > 0 {
		text := "# " + words[0]
		for words = words[1:]; len(words) > 0 && len(text)+len(words[0]) < commentWidth; words = words[1:] {
			text += " " + words[0]
		}
		p.line("%s", text)
	}
}

// todo is a comment on something that the user must act on.
func (p *page) todo(format string, args ...any) {
	p.todos++
	p.comment("TODO: "+format, args...)
}

// leftovers accounts for the settings that were not written.
func (p *page) leftovers(s *settings) {
	for _, doubt := range s.doubts {
		p.todo("%s", doubt)
	}
	if rest := s.rest(); len(rest) > 0 {
		p.comment("Not carried over: %s.", strings.Join(rest, ", "))
	}
}

// block writes SQL or JavaScript, in which job files replace no variables.
func (p *page) block(key, text string) {
	text = strings.TrimRight(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), " \t\n")
	text = strings.TrimLeft(text, "\n")
	if strings.ContainsFunc(text, unfitForBlock) {
		p.line("%s: %s", key, strconv.Quote(text))
		return
	}
	header := "|"
	if strings.TrimLeft(text, " \t") != text {
		header = "|2" // the first line does not show the indentation
	}
	p.line("%s: %s", key, header)
	for line := range strings.SplitSeq(text, "\n") {
		if line == "" {
			p.gap()
		} else {
			p.line("  %s", line)
		}
	}
}

// unfitForBlock is true of characters that YAML forbids, or takes for line breaks, unless they are escaped.
func unfitForBlock(r rune) bool {
	return unicode.IsControl(r) && r != '\n' && r != '\t' || strings.ContainsRune("\u2028\u2029\ufeff\ufffe\uffff", r)
}

var plainScalar = regexp.MustCompile(`^\w[\w./-]*$`)

func scalar(text string) string { return quoted(strings.ReplaceAll(text, "${", "$${")) }

func quoted(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

var (
	functionName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)
	notInName    = regexp.MustCompile(`[^\w-]+`)
	notASCII     = regexp.MustCompile(`[^\x00-\x7f]`)
	notInTopic   = regexp.MustCompile(`[^\w.-]+`)
)

func jobName(name string) string { return fitted(notInName, name) }

func topicName(name string) string { return fitted(notInTopic, name) }

// losesLetters reports whether fitted drops more from a name than spaces and punctuation.
func losesLetters(name string) bool { return notASCII.MatchString(plain(name)) }

func fitted(forbidden *regexp.Regexp, name string) string {
	if name = strings.Trim(forbidden.ReplaceAllString(plain(name), "-"), ".-"); name == "" {
		return "unnamed"
	}
	return name[:min(len(name), 120)]
}
