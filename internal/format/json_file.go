package format

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"tidemark/internal/value"
)

var (
	errArrayOpen    = errors.New(`JSON: the array of events has no closing "]": the file may be cut short`)
	errMissingComma = errors.New(`JSON: expected "," or "]" after an event in an array`)
)

// longestToken bounds how far ahead of a block's end an error can be that only the cut caused.
const longestToken = len("-Infinity")

// mostBytesPerByte bounds the budget that a byte of JSON can use: "0," is an element, on the stack and in its array.
const mostBytesPerByte = 32

// place is where a reader stands between events.
type place uint8

const (
	atTop place = iota
	beforeElement
	afterElement
)

// jsonFile reads objects and arrays of objects. Commas may separate top-level objects too, as older ASA
// tools wrote them. After a syntax error it goes on at the next line that is indented no further than the
// bad event, so that in JSON lines one line is lost, and in pretty-printed text one object.
type jsonFile struct {
	*scanner
	row      []value.Value
	place    place
	skipping bool   // the rest of a bad event is still to be passed over
	indent   int    // of that event's first line
	budget   budget // of the event being read
}

func newJSONFile(wanted *selection) *jsonFile {
	return &jsonFile{scanner: newScanner(wanted), row: make([]value.Value, len(wanted.columns))}
}

func (f *jsonFile) Fork() FileReader { return newJSONFile(f.keys.root.wanted) }

// Cut looks for a line break between "}" and "{". A string cannot hold a line break, and inside a value
// a comma would stand there, so this is always a boundary between top-level objects.
func (f *jsonFile) Cut(data []byte) int {
	if f.place != atTop || f.skipping {
		return 0
	}
	for before := data; ; {
		at := bytes.LastIndexByte(before, '\n')
		if at < 0 {
			return 0
		}
		before = bytes.TrimRight(data[:at], whiteSpace)
		if bytes.HasSuffix(before, []byte("}")) && bytes.HasPrefix(bytes.TrimLeft(data[at:], whiteSpace), []byte("{")) {
			return at + 1
		}
	}
}

func (f *jsonFile) Read(_ context.Context, b *Block) (int, error) {
	f.start(b.Data, b.Memory)
	used := 0
	if f.skipping {
		used = f.skipBadEvent(b, 0)
	}
	for !f.skipping {
		next := f.step(b, used)
		if next == used {
			break
		}
		used = next
	}
	if b.Last {
		if f.place != atTop && !f.skipping {
			b.emit(max(f.size-1, 0), f.size, nil, errArrayOpen)
		}
		f.place, f.skipping = atTop, false
		return f.size, nil
	}
	if _, i := f.token(0); used == 0 && i == f.size && !f.skipping {
		return f.size, nil
	}
	return used, nil
}

// step reads one event or mark of punctuation. It stays at from if the block holds no whole one.
func (f *jsonFile) step(b *Block, from int) int {
	c, i := f.token(from)
	switch {
	case i == f.size:
		return from
	case c == ',' && f.place != beforeElement:
		if f.place == afterElement {
			f.place = beforeElement
		}
	case c == '[' && f.place == atTop:
		f.place = beforeElement
	case c == ']' && f.place != atTop:
		f.place = atTop
	case f.place == afterElement:
		b.emit(max(i-1, 0), i, nil, errMissingComma)
		f.place = atTop
		return f.step(b, from)
	case f.marked(i):
		return i + len(byteOrderMark)
	default:
		return f.readEvent(b, from, i)
	}
	return i + 1
}

func (f *jsonFile) readEvent(b *Block, from, start int) int {
	clear(f.row)
	var end int
	if f.size-start < MaxDecodedBytes/mostBytesPerByte {
		end = f.event(start, f.row)
	} else {
		end = f.limitedEvent(start)
	}
	mayRunOn := !b.Last && (end == f.size && f.at(start) != '{' || end == failed && f.syntax.at+longestToken >= f.size)
	switch {
	case mayRunOn && f.size-start <= MaxMessageBytes:
		return from
	case mayRunOn:
		return f.badEvent(b, start, fmt.Errorf("the event is %w", errTooLarge))
	case end == failed:
		return f.badEvent(b, start, f.syntax.within(start))
	case end-start > MaxMessageBytes:
		b.emit(start, end, nil, fmt.Errorf("the event is %w", errTooLarge))
	case f.flaw != nil:
		b.emit(start, end, nil, f.flaw.within(start))
	default:
		b.emit(start, end, f.row, nil)
	}
	if f.place == beforeElement {
		f.place = afterElement
	}
	return end
}

// limitedEvent is event, for text that is long enough to pass the limit on what is built from one event.
func (f *jsonFile) limitedEvent(start int) (end int) {
	f.budget.left = MaxDecodedBytes
	f.memory.chargeTo(&f.budget)
	finished := withinBudget(func() { end = f.event(start, f.row) })
	if f.memory.chargeTo(nil); finished {
		return end
	}
	f.fields, f.elements, f.members = nil, nil, nil
	f.flaw = &jsonError{start, fmt.Errorf("the event is too large: %w", errTooMuch)}
	return f.skip(start, f.keys.unread, 0)
}

// within counts the error's position from the start of its event.
func (e *jsonError) within(start int) error { return &jsonError{e.at - start, e.cause} }

func (f *jsonFile) badEvent(b *Block, start int, cause error) int {
	line := bytes.LastIndexByte(b.Data[:start], '\n') + 1
	_, first := f.token(line)
	f.indent = first - line
	if f.place != atTop {
		cause = fmt.Errorf("%w; any other events on its line are skipped with it", cause)
	}
	end := f.skipBadEvent(b, start)
	b.emit(start, start+len(bytes.TrimRight(b.Data[start:end], whiteSpace)), nil, cause)
	return end
}

// skipBadEvent gives the position where reading can go on. If the block holds none, skipping stays set.
func (f *jsonFile) skipBadEvent(b *Block, i int) int {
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

func (f *jsonFile) resumeAt(inArray place) {
	if f.place != atTop {
		f.place = inArray
	}
}
