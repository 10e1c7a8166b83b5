package job

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"tidemark/internal/credential"
	"tidemark/internal/value"
)

// node is one value of the job file, or the place where it would stand. Its readers give the zero value if it
// is absent or wrong. No message quotes a value: any of them may be a secret in the wrong place.
type node struct {
	doc  *document
	yaml *yaml.Node // nil if the key is not there
	path string
	line int
	// essential says that the job cannot be checked without the value, so LoadOffline needs its variables too.
	essential bool
	setting   *setting // nil unless Schema is watching
}

func (n node) child(key string, line int, content *yaml.Node) node {
	if content != nil && content.Kind == yaml.AliasNode {
		content = content.Alias
	}
	return node{doc: n.doc, yaml: content, path: strings.Trim(n.path+"."+key, "."), line: line, setting: n.setting}
}

func (n node) describe(format string, args ...any) string {
	where := fmt.Sprintf("%s:%d: ", n.doc.path, n.line)
	if n.path != "" {
		where += n.path + ": "
	}
	return where + fmt.Sprintf(format, args...)
}

func (n node) fail(format string, args ...any) {
	n.doc.problems = append(n.doc.problems, problem{n.line, n.describe(format, args...)})
}

func (n node) warn(format string, args ...any) {
	n.doc.warnings = append(n.doc.warnings, n.describe(format, args...))
}

// absent is true of an empty value too, so that ${NAME:-} can leave a setting out.
func (n node) absent() bool {
	switch {
	case n.yaml == nil, isNull(n.yaml):
		return true
	case n.yaml.Kind != yaml.ScalarNode, n.tagged():
		return false
	}
	text, _, _ := expand(n.yaml.Value)
	return text == ""
}

// tagged is true of `password: !abc`, which YAML reads as a tag on an empty value.
func (n node) tagged() bool { return n.yaml.Style&yaml.TaggedStyle != 0 && n.yaml.Tag != "!!str" }

// or gives an absent setting its default.
func (n node) or(fallback string) node {
	n.setting.note(func(s *setting) { s.fallback = cmp.Or(s.fallback, fallback) })
	if n.absent() {
		n.yaml = &yaml.Node{Kind: yaml.ScalarNode, Value: fallback}
	}
	return n
}

func (n node) essentially() node {
	n.essential = true
	return n
}

// verbatim is the value with no variables replaced, for SQL and JavaScript.
func (n node) verbatim() string {
	n.setting.read(asText)
	switch {
	case n.absent():
	case n.yaml.Kind != yaml.ScalarNode:
		n.fail("expected a single value; text that starts with { or [ needs quotes")
	case n.tagged():
		n.fail("a value that starts with ! needs quotes")
	default:
		return n.yaml.Value
	}
	return ""
}

// expanded is the value with its variables replaced; known is false if there is none to check.
func (n node) expanded() (text string, known bool) {
	text, unset, err := expand(n.verbatim())
	switch {
	case err != nil:
		n.fail("%v", err)
	case len(unset) > 0 && n.doc.offline && !n.essential:
		n.doc.unset = append(n.doc.unset, unset...)
	case len(unset) > 0:
		n.fail("the environment variable %s is not set", strings.Join(unset, " and the variable "))
	default:
		return text, text != ""
	}
	return text, false
}

// parse converts a value, if there is one to convert.
func parse[T any](n node, convert func(string) (T, error)) (result T) {
	text, known := n.expanded()
	if !known {
		return result
	}
	result, err := convert(strings.TrimSpace(text))
	if err != nil {
		n.fail("%v", err)
	}
	return result
}

// checked is text that must pass a test. Offline, it may still hold a ${NAME}, and is then not tested.
func (n node) checked(test func(string) error) string {
	text, known := n.expanded()
	text = strings.TrimSpace(text)
	if known {
		if err := test(text); err != nil {
			n.fail("%v", err)
		}
	}
	return text
}

func (n node) text() string {
	text, _ := n.expanded()
	return strings.TrimSpace(text)
}

// secret keeps spaces, but not the line break that a variable read from a file often ends with.
func (n node) secret() credential.Secret {
	text, _ := n.expanded()
	return credential.Secret(strings.TrimRight(text, "\r\n"))
}

// file is a path, which is relative to the job file.
func (n node) file() string {
	path := filepath.FromSlash(n.text())
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(n.doc.dir, path)
}

// fileText reads the file that the value names.
func (n node) fileText() (path, text string) {
	before := len(n.doc.problems)
	if path = n.essentially().file(); len(n.doc.problems) > before {
		return path, ""
	}
	text, err := ReadText(path)
	if err != nil {
		n.fail("%v", err)
	}
	return path, text
}

// items lists a sequence; any other value is a list of one.
func (n node) items() []node {
	n.setting.read(asList)
	if n.absent() {
		return nil
	}
	if n.yaml.Kind != yaml.SequenceNode {
		return []node{n}
	}
	items := make([]node, len(n.yaml.Content))
	for i, content := range n.yaml.Content {
		items[i] = n.child("", content.Line, content)
		items[i].essential = n.essential
	}
	return items
}

// list takes a sequence, a single value, or values between commas, which is how a variable holds several.
func (n node) list() (list []string) {
	for _, item := range n.items() {
		for part := range strings.SplitSeq(item.text(), ",") {
			if part = strings.TrimSpace(part); part != "" {
				list = append(list, part)
			}
		}
	}
	if len(list) == 0 && !n.absent() && !n.isBlock() {
		n.fail("is empty")
	}
	return list
}

// choice is one of the given words, in any letter case. The choice decides what else is checked.
func (n node) choice(choices ...string) string {
	n.setting.offer(choices...)
	return parse(n.essentially(), func(text string) (string, error) { return choose(text, choices...) })
}

func choose(text string, choices ...string) (string, error) {
	spelling := strings.NewReplacer("-", "_", " ", "_")
	for _, choice := range choices {
		if strings.EqualFold(spelling.Replace(text), spelling.Replace(choice)) {
			return choice, nil
		}
	}
	last := len(choices) - 1
	return "", fmt.Errorf("expected %s or %s", strings.Join(choices[:last], ", "), choices[last])
}

func (n node) boolean() bool {
	n.setting.read(asBoolean)
	return parse(n, func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			return true, nil
		case "false", "no", "off", "0":
			return false, nil
		}
		return false, errors.New("expected true or false")
	})
}

func (n node) integer(least, most int64) int64 {
	n.setting.read(asInteger)
	n.setting.note(func(s *setting) { s.least, s.most = least, most })
	return parse(n, func(text string) (int64, error) {
		number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if err != nil || number < least || number > most {
			return 0, fmt.Errorf("expected a whole number from %d to %d", least, most)
		}
		return number, nil
	})
}

func (n node) span(least, most value.Time) value.Time {
	n.setting.read(asSpan)
	return parse(n, func(text string) (value.Time, error) { return parseSpanIn(text, least, most) })
}

func (n node) duration(least, most value.Time) time.Duration { return n.span(least, most).Duration() }

// unless treats a word, such as none, as leaving the setting out.
func (n node) unless(word string) node {
	n.setting.offer(word)
	if n.yaml != nil {
		if text, _, _ := expand(n.yaml.Value); strings.EqualFold(text, word) {
			n.yaml = nil
		}
	}
	return n
}
