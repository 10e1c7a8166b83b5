package function

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"tidemark/internal/function/like"
	"tidemark/internal/value"
)

var regexpFamily = family{
	title: "Regular expressions",
	preface: "These take [RE2 patterns](https://github.com/google/re2/wiki/Syntax), which have no look-around or back-references. " +
		"Unlike in REGEXMATCH, letter case matters unless the pattern starts with `(?i)`. A pattern may have 4,096 bytes, and 5,000 parts with its " +
		"repetitions written out. An invalid one is refused if it is a constant, and is otherwise a run-time error. " +
		"So is a call in which the bytes searched, times the parts of the pattern, pass 128 million.",
	functions: []*Function{
		{Name: "REGEXP_EXTRACT", Parameters: "(s, pattern [, group])", MinArgs: 2, MaxArgs: 3, Returns: value.KindText,
			Help:   "What that group holds in the first match. Group 0, the default, is the whole match. NULL if there is no match, or the group took no part in it.",
			scalar: bindRegexpExtract},
		{Name: "REGEXP_REPLACE", Parameters: "(s, pattern, new)", MinArgs: 3, MaxArgs: 3, Returns: value.KindText,
			Help: "s with every match replaced. In new, `\\1` or `$1` is group 1, and so on from 0 to 9 for the groups that the pattern has. " +
				"`\\\\` and `\\$` are those characters themselves. A result over 16 MiB is a run-time error.",
			scalar: bindRegexpReplace},
	},
}

const (
	maxRegexpBytes   = 4096
	maxRegexpParts   = 5000
	maxRegexpWork    = 128_000_000
	regexpCacheBytes = 16 << 10
)

var errRegexpWork = errors.New("the search would take too long; shorten the text with LEFT, or simplify the pattern")

type pattern struct {
	first like.Searcher
	// next is any one character, and then the pattern as group 1. Starting it one character early resumes a search
	// in the middle of a text, where ^ and \b must still see what came before.
	next   *regexp.Regexp
	budget int // the bytes that one call may search
}

func compilePattern(source string) (*pattern, error) {
	if len(source) > maxRegexpBytes {
		return nil, fmt.Errorf("the pattern has %d bytes, and the limit is %d", len(source), maxRegexpBytes)
	}
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	if len(program.Inst) > maxRegexpParts {
		return nil, fmt.Errorf("the pattern has %d parts with its repetitions written out, and the limit is %d", len(program.Inst), maxRegexpParts)
	}
	p := &pattern{budget: maxRegexpWork / len(program.Inst)}
	if p.first.Regexp, err = regexp.Compile(source); err == nil {
		p.next, err = regexp.Compile("(?s:.)(" + parsed.String() + ")")
	}
	return p, err
}

func bindRegexpExtract(call Call) (Scalar, error) {
	patterns, err := compiledArg(call.Args[1], regexpCacheBytes, compilePattern)
	if err == nil && len(call.Args) > 2 && call.Args[1].Value.Kind() == value.KindText && call.Args[2].Value.Kind() == value.KindBigint {
		p, _ := patterns(call.Args[1].Value.Text())
		err = p.checkGroup(call.Args[2].Value.Bigint())
	}
	return strict(func(args []value.Value) (value.Value, error) {
		p, err := patterns(args[1].Text())
		if err != nil {
			return value.Null, err
		}
		s, group := args[0].Text(), int64(0)
		if len(args) > 2 {
			group = args[2].Bigint()
		}
		if err := p.checkGroup(group); err != nil {
			return value.Null, err
		}
		if len(s) > p.budget {
			return value.Null, blame(args[0], errRegexpWork)
		}
		if match := p.first.Find(s); match != nil && match[2*group] >= 0 {
			return value.Text(s[match[2*group]:match[2*group+1]]), nil
		}
		return value.Null, nil
	}, asText, asText, asBigint), err
}

func (p *pattern) checkGroup(group int64) error {
	if group < 0 || group > int64(p.first.NumSubexp()) {
		return fmt.Errorf("there is no group %d: the pattern has %d", group, p.first.NumSubexp())
	}
	return nil
}

func bindRegexpReplace(call Call) (Scalar, error) {
	patterns, err := compiledArg(call.Args[1], regexpCacheBytes, compilePattern)
	if err != nil {
		return nil, err
	}
	var search meteredSearch
	return building(func(dst []byte, args []value.Value) ([]byte, error) {
		p, err := patterns(args[1].Text())
		if err != nil {
			return dst, err
		}
		search = meteredSearch{pattern: p, left: p.budget}
		dst, err = search.replaceAll(dst, args[0].Text(), args[2].Text())
		search.Reset("")
		return dst, blame(args[0], err)
	}, asText)(call)
}

// meteredSearch counts the bytes that it searches. One search is linear in the text, but finding every match
// need not be: in a run of a's, a*b|a reads to the end before it settles for each single a.
type meteredSearch struct {
	*pattern
	strings.Reader
	left int
}

// find gives the offsets of the groups of the first match at or after from.
func (m *meteredSearch) find(s string, from int) (match []int) {
	re := m.first.Regexp
	if from > 0 {
		_, size := utf8.DecodeLastRuneInString(s[:from])
		re, from = m.next, from-size
	}
	const short = 256 // a reader is slower than a string, but shows how much was read
	if rest := s[from:]; len(rest) <= short {
		match, m.left = re.FindStringSubmatchIndex(rest), m.left-len(rest)
	} else {
		m.Reset(rest)
		match = re.FindReaderSubmatchIndex(&m.Reader)
		m.left -= len(rest) - m.Len()
	}
	if match != nil && re == m.next {
		match = match[2:]
	}
	for i := range match {
		if match[i] >= 0 {
			match[i] += from
		}
	}
	return match
}

func (m *meteredSearch) replaceAll(dst []byte, s, replacement string) ([]byte, error) {
	if len(s) > m.left {
		return dst, errRegexpWork
	}
	copied := 0
	for from := 0; from <= len(s) && len(dst) <= maxTextBytes; {
		match := m.find(s, from)
		if match == nil {
			break
		}
		if m.left -= len(replacement); m.left < 0 {
			return dst, errRegexpWork
		}
		if match[1] > copied || from == 0 { // an empty match right after another does not count
			dst = expand(append(dst, s[copied:match[0]]...), replacement, s, match)
		}
		if copied, from = match[1], match[1]; match[0] == match[1] {
			_, size := utf8.DecodeRuneInString(s[from:])
			from += max(size, 1)
		}
	}
	if len(dst)+len(s)-copied > maxTextBytes {
		return dst, errTextTooLong
	}
	return append(dst, s[copied:]...), nil
}

// expand adds the replacement for one match. It stops early once dst is too long.
func expand(dst []byte, replacement, s string, match []int) []byte {
	for i := 0; i < len(replacement) && len(dst) <= maxTextBytes; i++ {
		c, next := replacement[i], byte(0)
		if i+1 < len(replacement) {
			next = replacement[i+1]
		}
		switch group := int(next - '0'); {
		case (c == '\\' || c == '$') && group <= 9 && 2*group < len(match):
			if i++; match[2*group] >= 0 {
				dst = append(dst, s[match[2*group]:match[2*group+1]]...)
			}
		case c == '\\' && (next == '\\' || next == '$'):
			dst, i = append(dst, next), i+1
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
