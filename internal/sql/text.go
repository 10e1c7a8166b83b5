// Package sql turns the text of a query into a syntax tree whose nodes know where they were written.
// It checks form only: names, types and argument counts are the planner's business.
package sql

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on a query's text. They keep the cost of parsing and planning small, and lie far above real queries.
const (
	MaxBytes = 1 << 20
	MaxDepth = 500 // levels of parentheses, calls, operations and subqueries
)

// excerptReach is how many characters a message shows on either side of the offending spot.
const excerptReach = 80

// Span is a range of bytes in a query.
type Span struct{ Start, End int }

// Where gives the span, so that every node that embeds one has it.
func (s Span) Where() Span { return s }

// Text is a query and where it came from.
type Text struct {
	Query     string
	File      string // may be empty
	FirstLine int    // the line of File on which the query starts; 0 means 1
	Indent    int    // how many characters of File precede each line of the query
}

// Error is a refusal of a query.
type Error struct {
	File         string
	Line, Column int // from 1; columns count characters
	Span         Span
	Message      string
	Excerpt      string // the offending line, and under it a line of carets
}

func (e *Error) Error() string {
	place := fmt.Sprintf("line %d, column %d", e.Line, e.Column)
	if e.File != "" {
		place = fmt.Sprintf("%s:%d:%d", e.File, e.Line, e.Column)
	}
	return place + ": " + e.Message + "\n" + e.Excerpt
}

// Refuse abandons parsing or planning with an Error at span. A deferred Catch must be waiting for it.
func (t *Text) Refuse(span Span, format string, args ...any) {
	line, column := t.Position(span)
	panic(&Error{File: t.File, Line: line, Column: column, Span: span, Message: fmt.Sprintf(format, args...), Excerpt: t.excerpt(span)})
}

// Catch, when deferred, stores the Error of a Refuse in err.
func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case *Error:
		*err = caught
	default:
		panic(caught)
	}
}

// Position is the line and column at which span starts.
func (t *Text) Position(span Span) (line, column int) {
	return max(t.FirstLine, 1) + strings.Count(t.Query[:span.Start], "\n"), t.Indent + utf8.RuneCountInString(t.lineBefore(span)) + 1
}

// Quote is the text at span on one line, shortened if it is long.
func (t *Text) Quote(span Span) string {
	text := t.Query[span.Start:min(span.End, span.Start+4*excerptReach)]
	quote := []rune(strings.Join(strings.Fields(text), " "))
	if len(quote) > excerptReach || len(text) < span.End-span.Start {
		return string(quote[:min(len(quote), excerptReach)]) + "..."
	}
	return string(quote)
}

func (t *Text) lineBefore(span Span) string {
	before := t.Query[:span.Start]
	return strings.TrimPrefix(before[strings.LastIndexByte(before, '\n')+1:], string(byteOrderMark))
}

func (t *Text) excerpt(span Span) string {
	rest, _, _ := strings.Cut(t.Query[span.Start:], "\n")
	before, after := printable(t.lineBefore(span)), printable(strings.TrimRight(rest, "\r"))
	before, after = before[max(0, len(before)-excerptReach):], after[:min(len(after), excerptReach)]
	carets := max(1, min(utf8.RuneCountInString(t.Query[span.Start:span.End]), len(after)))
	return "  " + string(before) + string(after) + "\n  " + strings.Repeat(" ", len(before)) + strings.Repeat("^", carets)
}

// printable replaces tabs and control characters, so that carets line up and the terminal shows only text.
func printable(s string) []rune {
	return []rune(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return ' '
		}
		return r
	}, s))
}
