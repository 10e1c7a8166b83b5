package json

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

var (
	errArrayOpen    = errors.New(`JSON: the array of events has no closing "]": the file may be cut short`)
	errMissingComma = errors.New(`JSON: expected "," or "]" after an event in an array`)
)

// CompileFile is the format.FileCompiler for files.
func CompileFile(options format.Options, paths [][]string) (func() format.FileReader, error) {
	wanted := format.NewSelection(paths, options.Respelled...)
	return func() format.FileReader { return NewFile(wanted) }, nil
}

// longestToken bounds how far ahead of a block's end an error can be that only the cut caused.
const longestToken = len("-Infinity")

// mostBytesPerByte bounds the budget that a byte of JSON can use: "0," is an element, on the stack and in its array.
const mostBytesPerByte = 32

// state is where a reader stands between events.
type state uint8

const (
	atTop state = iota
	beforeElement
	afterElement
)

// File reads objects and arrays of objects. Commas may separate top-level objects too, as older ASA
// tools wrote them. After a syntax error it goes on at the next line that is indented no further than the
// bad event, so that in JSON lines one line is lost, and in pretty-printed text one object.
type File struct {
	*scanner
	row      []value.Value
	state    state
	skipping bool          // the rest of a bad event is still to be passed over
	indent   int           // of that event's first line
	budget   format.Budget // of the event being read
}

// NewFile makes a reader for one pass over a file.
func NewFile(wanted *format.Selection) *File {
	return &File{scanner: newScanner(wanted), row: make([]value.Value, len(wanted.Columns))}
}

// Fork implements format.Splitter.
func (f *File) Fork() format.FileReader { return NewFile(f.keys.root.wanted) }

// Split looks for a line break between "}" and "{". A string cannot hold a line break, and inside a value
// a comma would stand there, so this is always a boundary between top-level objects.
func (f *File) Split(data []byte) int {
	if f.state != atTop || f.skipping {
		return 0
	}
	for before := data; ; {
		at := bytes.LastIndexByte(before, '\n')
		if at < 0 {
			return 0
		}
		before = bytes.TrimRight(data[:at], WhiteSpace)
		if bytes.HasSuffix(before, []byte("}")) && bytes.HasPrefix(bytes.TrimLeft(data[at:], WhiteSpace), []byte("{")) {
			return at + 1
		}
	}
}

// Read implements format.FileReader.
func (f *File) Read(_ context.Context, b *format.Block) (int, error) {
	f.start(b.Data, b.Memory)
	used := 0
	if f.skipping {
		used = f.skipBadEvent(b, 0)
	}
	for !f.skipping {
		next := f.advance(b, used)
		if next == used {
			break
		}
		used = next
	}
	if b.Last {
		if f.state != atTop && !f.skipping {
			b.EmitRange(max(f.size-1, 0), f.size, nil, errArrayOpen)
		}
		f.state, f.skipping = atTop, false
		return f.size, nil
	}
	if _, i := f.token(0); used == 0 && i == f.size && !f.skipping {
		return f.size, nil
	}
	return used, nil
}

// advance reads one event or mark of punctuation. It stays at from if the block holds no whole one.
func (f *File) advance(b *format.Block, from int) int {
	c, i := f.token(from)
	switch {
	case i == f.size:
		return from
	case c == ',' && f.state != beforeElement:
		if f.state == afterElement {
			f.state = beforeElement
		}
	case c == '[' && f.state == atTop:
		f.state = beforeElement
	case c == ']' && f.state != atTop:
		f.state = atTop
	case f.state == afterElement:
		b.EmitRange(max(i-1, 0), i, nil, errMissingComma)
		f.state = atTop
		return f.advance(b, from)
	case f.marked(i):
		return i + len(format.ByteOrderMark)
	default:
		return f.readEvent(b, from, i)
	}
	return i + 1
}

func (f *File) readEvent(b *format.Block, from, start int) int {
	clear(f.row)
	var end int
	if f.size-start < format.MaxDecodedBytes/mostBytesPerByte {
		end = f.event(start, f.row)
	} else {
		end = f.limitedEvent(start)
	}
	mayRunOn := !b.Last && (end == f.size && f.at(start) != '{' || end == failed && f.syntax.at+longestToken >= f.size)
	switch {
	case mayRunOn && f.size-start <= format.MaxMessageBytes:
		return from
	case mayRunOn:
		return f.badEvent(b, start, fmt.Errorf("the event is %w", format.ErrTooLarge))
	case end == failed:
		return f.badEvent(b, start, f.syntax.within(start))
	case end-start > format.MaxMessageBytes:
		b.EmitRange(start, end, nil, fmt.Errorf("the event is %w", format.ErrTooLarge))
	case f.rejection != nil:
		b.EmitRange(start, end, nil, f.rejection.within(start))
	default:
		b.EmitRange(start, end, f.row, nil)
	}
	if f.state == beforeElement {
		f.state = afterElement
	}
	return end
}

// limitedEvent is event, for text that is long enough to pass the limit on what is built from one event.
func (f *File) limitedEvent(start int) (end int) {
	f.budget.Left = format.MaxDecodedBytes
	f.memory.Budget = &f.budget
	finished := format.WithinBudget(func() { end = f.event(start, f.row) })
	if f.memory.Budget = nil; finished {
		return end
	}
	f.fields, f.elements, f.members = nil, nil, nil
	f.rejection = &locatedError{start, fmt.Errorf("the event is too large: %w", format.ErrTooMuch)}
	return f.skip(start, f.keys.unread, 0)
}

// within counts the error's position from the start of its event.
func (e *locatedError) within(start int) error { return &locatedError{e.at - start, e.cause} }

func (f *File) badEvent(b *format.Block, start int, cause error) int {
	line := bytes.LastIndexByte(b.Data[:start], '\n') + 1
	_, first := f.token(line)
	f.indent = first - line
	if f.state != atTop {
		cause = fmt.Errorf("%w; any other events on its line are skipped with it", cause)
	}
	end := f.skipBadEvent(b, start)
	b.EmitRange(start, start+len(bytes.TrimRight(b.Data[start:end], WhiteSpace)), nil, cause)
	return end
}

// skipBadEvent gives the position where reading can go on. If the block holds none, skipping stays set.
func (f *File) skipBadEvent(b *format.Block, i int) int {
	for f.skipping = true; ; {
		n := bytes.IndexByte(b.Data[i:], '\n')
		if n < 0 {
			return f.size
		}
		c, first := f.token(i + n)
		lineBreak := bytes.LastIndexByte(b.Data[:first], '\n')
		if first == f.size {
			return lineBreak
		}
		if i = first; first-lineBreak-1 > f.indent || c == '"' {
			continue
		}
		f.skipping = false
		if c != '}' {
			f.resumeAt(beforeElement)
			return lineBreak
		}
		f.resumeAt(afterElement)
		return first + 1
	}
}

func (f *File) resumeAt(inArray state) {
	if f.state != atTop {
		f.state = inArray
	}
}
