package format

import (
	"context"
	"fmt"
	"sync"

	"tidemark/internal/value"
)

const (
	byteOrderMark = "\uFEFF"
	whiteSpace    = " \t\r\n"
)

// valueParser is a scanner with memory of its own, for ParseJSON.
type valueParser struct {
	*scanner
	scratch Memory
	budget  budget
}

var valueParsers = sync.Pool{New: func() any { return &valueParser{scanner: newScanner(nil)} }}

// ParseJSON reads one JSON value of any type. The result shares nothing with data.
func ParseJSON(data []byte) (value.Value, error) {
	if len(data) > MaxMessageBytes {
		return value.Null, errTooLarge
	}
	p := valueParsers.Get().(*valueParser)
	p.scratch.Reset()
	p.scratch.chargeTo(&p.budget)
	p.budget.left = MaxDecodedBytes
	p.start(data, &p.scratch)
	p.flaw = nil
	_, i := p.firstToken()
	var v value.Value
	var end int
	if !withinBudget(func() { v, end = p.build(i, p.keys.root, 0) }) {
		return value.Null, fmt.Errorf("the JSON is too large: %w", errTooMuch)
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
	case p.flaw != nil:
		return value.Null, p.flaw
	}
	return v.Clone(), nil
}

// marked reports whether a byte order mark stands at i.
func (w window) marked(i int) bool { return w.word(i)&0xFFFFFF == 0xBFBBEF }

func (w window) firstToken() (byte, int) {
	if w.at(0) == '{' {
		return '{', 0
	}
	if w.marked(0) {
		return w.token(len(byteOrderMark))
	}
	return w.token(0)
}

// jsonParser reads messages of objects and arrays of objects. An event with a flaw is left out,
// and a syntax error ends the message.
type jsonParser struct {
	*scanner
	firstFlaw error
}

func newJSONParser(wanted *selection) *jsonParser { return &jsonParser{scanner: newScanner(wanted)} }

func (p *jsonParser) parse(_ context.Context, payload []byte, out *rows) error {
	p.start(payload, out.memory)
	p.firstFlaw = nil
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
	return p.firstFlaw
}

func (p *jsonParser) addEvent(i int, out *rows) int {
	end := p.event(i, out.add())
	if end == failed || p.flaw != nil {
		out.truncate(out.count - 1)
	}
	if p.flaw != nil && p.firstFlaw == nil {
		p.firstFlaw = p.flaw
	}
	return end
}

// addEvents reads a top-level array, which may end with a comma.
func (p *jsonParser) addEvents(i int, out *rows) int {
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
