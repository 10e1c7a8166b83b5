package json

import (
	"context"
	"fmt"
	"sync"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// WhiteSpace is what may stand between tokens.
const WhiteSpace = " \t\r\n"

// Compile is the format.Compiler for messages.
func Compile(options format.Options, paths [][]string) (func() format.Parser, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	return func() format.Parser { return newParser(wanted) }, nil
}

// valueParser is a scanner with memory of its own, for Parse.
type valueParser struct {
	*scanner
	scratch format.Memory
	budget  format.Budget
}

var valueParsers = sync.Pool{New: func() any { return &valueParser{scanner: newScanner(nil)} }}

// Parse reads one JSON value of any type. The result shares nothing with data.
func Parse(data []byte) (value.Value, error) {
	if len(data) > format.MaxMessageBytes {
		return value.Null, format.ErrTooLarge
	}
	p := valueParsers.Get().(*valueParser)
	p.scratch.Reset()
	p.scratch.Budget = &p.budget
	p.budget.Left = format.MaxDecodedBytes
	p.start(data, &p.scratch)
	p.rejection = nil
	_, i := p.firstToken()
	var v value.Value
	var end int
	if !format.WithinBudget(func() { v, end = p.build(i, p.keys.root, 0) }) {
		return value.Null, fmt.Errorf("the JSON is too large: %w", format.ErrTooMuch)
	}
	defer valueParsers.Put(p)
	if end != failed {
		if _, end = p.token(end); end < p.size {
			end = p.expected(end, "the end of the text")
		}
	}
	switch {
	case end == failed:
		return value.Null, p.syntax
	case p.rejection != nil:
		return value.Null, p.rejection
	}
	return v.Clone(), nil
}

// marked reports whether a byte order mark stands at i.
func (w view) marked(i int) bool { return w.word(i)&0xFFFFFF == 0xBFBBEF }

func (w view) firstToken() (byte, int) {
	if w.at(0) == '{' {
		return '{', 0
	}
	if w.marked(0) {
		return w.token(len(format.ByteOrderMark))
	}
	return w.token(0)
}

// parser reads messages of objects and arrays of objects. A rejected event is left out,
// and a syntax error ends the message.
type parser struct {
	*scanner
	firstRejection error
}

func newParser(wanted *format.Selection) *parser { return &parser{scanner: newScanner(wanted)} }

// Parse implements format.Parser.
func (p *parser) Parse(_ context.Context, payload []byte, out *format.Rows) error {
	p.start(payload, out.Memory)
	p.firstRejection = nil
	for c, i := p.firstToken(); i < p.size; c, i = p.token(i) {
		if c == '[' {
			i = p.addEvents(i, out)
		} else {
			i = p.addEvent(i, out)
		}
		if i == failed {
			return p.syntax
		}
	}
	return p.firstRejection
}

func (p *parser) addEvent(i int, out *format.Rows) int {
	end := p.event(i, out.Add())
	if end == failed || p.rejection != nil {
		out.Truncate(out.Count - 1)
	}
	if p.rejection != nil && p.firstRejection == nil {
		p.firstRejection = p.rejection
	}
	return end
}

// addEvents reads a top-level array, which may end with a comma.
func (p *parser) addEvents(i int, out *format.Rows) int {
	for {
		var c byte
		if c, i = p.token(i + 1); c == ']' {
			return i + 1
		}
		if i = p.addEvent(i, out); i == failed {
			return failed
		}
		if c, i = p.token(i); c != ',' {
			return p.closeArray(c, i)
		}
	}
}
