package json

import (
	"errors"
	"fmt"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// failed is the position that a scanner's methods give after a syntax error.
const failed = -1

// locatedError is what is wrong with some JSON, and where.
type locatedError struct {
	at    int // counted from 0
	cause error
}

func (e *locatedError) Error() string { return fmt.Sprintf("JSON: %v, at byte %d", e.cause, e.at+1) }

// Locate splits what is wrong with an event of a file into how many bytes into the event it lies, if that is
// known, and the bare cause, which says nothing of what a reader of events does next.
func Locate(err error) (within int, cause error) {
	if located, ok := errors.AsType[*locatedError](err); ok {
		return located.at, fmt.Errorf("JSON: %w", located.cause)
	}
	return 0, err
}

// scanner reads JSON events. It checks all of the text and builds only the values that are wanted.
// Its methods take the position of a value's first byte, and give the position past its last.
type scanner struct {
	view
	keys      keyTree
	templates *templateCache // optional
	row       []value.Value
	memory    *format.Memory

	syntax    *locatedError // why a method gave failed
	rejection *locatedError // the first reason to refuse the event although its syntax is right
	ambiguous bool          // the query reads an ambiguous key of the event

	records  uint64
	fields   []value.Field // of the records being built
	elements []value.Value // of the arrays being built
	names    format.NameMerger
	members  []member // of the objects being read by their spellings
}

func newScanner(wanted *format.Selection) *scanner {
	return &scanner{keys: newKeyTree(wanted), templates: newTemplateCache(wanted)}
}

func (s *scanner) start(data []byte, memory *format.Memory) {
	s.view, s.memory = newView(data, memory), memory
	if s.keys.forgotten > relearnAfter {
		s.keys, s.templates = newKeyTree(s.keys.root.wanted), newTemplateCache(s.keys.root.wanted)
	}
}

func (s *scanner) fail(at int, cause error) int {
	s.syntax = &locatedError{at, cause}
	s.fields, s.elements = s.fields[:0], s.elements[:0]
	return failed
}

func (s *scanner) expected(at int, what string) int {
	if at >= s.size {
		return s.fail(s.size, fmt.Errorf("expected %s but the text ends", what))
	}
	var hint string
	switch s.text(at, min(at+2, s.size)) {
	case "//", "/*":
		hint = " (JSON has no comments)"
	case "``":
		hint = " (a Markdown fence is no part of the JSON)"
	}
	return s.fail(at, fmt.Errorf("expected %s but found %q%s", what, s.text(at, at+1), hint))
}

func (s *scanner) reject(at int, cause error) {
	if s.rejection == nil {
		s.rejection = &locatedError{at, cause}
	}
}

var errNotObject = errors.New("an event must be an object")

// event reads the value at i into row. The row is good if the result is not failed and s.rejection is nil.
func (s *scanner) event(i int, row []value.Value) int {
	s.row, s.rejection, s.ambiguous = row, nil, false
	root, left := s.keys.root, s.memory.Budget.Remaining()
	switch {
	case s.at(i) != '{':
		s.reject(i, errNotObject)
		return s.skip(i, s.keys.unread, 0)
	case root.wanted.Whole():
		return s.read(i, root, 0)
	case s.templates != nil:
		if end := s.matchTemplate(i); end != failed {
			return end
		}
		s.startOver(left)
	}
	end := s.object(i, root, 1)
	if s.ambiguous && end != failed {
		s.startOver(left)
		s.readBySpelling(i, root, 1)
	} else if s.templates != nil && end != failed && s.rejection == nil {
		s.learn(i)
	}
	return end
}

// startOver refunds the budget of a first try at an event. Whether there is such a try depends on which events
// the scanner has met before, and that must not decide whether this one is too large.
func (s *scanner) startOver(budgetLeft int) {
	s.rejection = nil
	s.memory.Budget.Spend(s.memory.Budget.Remaining() - budgetLeft)
}

// object passes over an object and fills the columns that lie in it. Most of a job's time is spent here,
// so the usual keys, strings and numbers are handled without a call.
func (s *scanner) object(i int, parent *key, depth int) int {
	if depth > format.MaxDepth {
		return s.fail(i, format.ErrTooDeep)
	}
	w := s.view
	c, i := w.token(i + 1)
	if c == '}' {
		return i + 1
	}
	for prediction := &parent.first; ; {
		k := *prediction
		if k.begins(w.word(i), w.word(i+8)) && k.endsAt(w, i) {
			i += len(k.spelling)
		} else {
			if k, i = s.lookUp(i, parent); i == failed {
				return failed
			}
			*prediction = k
		}
		prediction = k.prediction(parent)
		if k.ambiguous && k.wanted != nil {
			s.ambiguous = true
		}
		if c, i = w.token(i); c != ':' {
			return s.expected(i, `":"`)
		}
		switch c, i = w.token(i + 1); {
		case k.wanted != nil:
			i = s.read(i, k, depth)
		case c == '"':
			stops := stringStops(w.word(i + 1))
			for stops == 0 {
				i += 8
				stops = stringStops(w.word(i + 1))
			}
			if i += firstMark(stops) + 2; w.at(i-1) != '"' {
				i = s.skipString(i - 1)
			}
		case c <= '9':
			i = s.skipNumber(i)
		default:
			i = s.skip(i, k, depth)
		}
		if i == failed {
			return failed
		}
		if c, i = w.token(i); c != ',' {
			return s.closeObject(c, i)
		}
		_, i = w.token(i + 1)
	}
}

func (s *scanner) closeObject(c byte, i int) int {
	if c == '}' {
		return i + 1
	}
	return s.expected(i, `"," or "}"`)
}

// read fills the columns that come from the value of a wanted key.
func (s *scanner) read(i int, k *key, depth int) int {
	if !k.wanted.Whole() {
		k.wanted.Clear(s.row) // if the name is repeated, its last value counts
		return s.skip(i, k, depth)
	}
	v, end := s.build(i, k, depth)
	k.wanted.Set(s.row, v)
	return end
}

// skip passes over any value of the key k.
func (s *scanner) skip(i int, k *key, depth int) int {
	switch s.at(i) {
	case '"':
		return s.skipString(i + 1)
	case '{':
		return s.object(i, k, depth+1)
	case '[':
		return s.skipArray(i, k, depth+1)
	case 't', 'f', 'n':
		if uint16(s.word(i)) != nanStart {
			_, end := s.literal(i)
			return end
		}
	}
	return s.skipNumber(i)
}

func (s *scanner) skipArray(i int, k *key, depth int) int {
	if depth > format.MaxDepth {
		return s.fail(i, format.ErrTooDeep)
	}
	if k.wanted != nil {
		k = s.keys.unread // no path leads through an array
	}
	c, i := s.token(i + 1)
	if c == ']' {
		return i + 1
	}
	for {
		if i = s.skip(i, k, depth); i == failed {
			return failed
		}
		if c, i = s.token(i); c != ',' {
			return s.closeArray(c, i)
		}
		_, i = s.token(i + 1)
	}
}

func (s *scanner) closeArray(c byte, i int) int {
	if c == ']' {
		return i + 1
	}
	return s.expected(i, `"," or "]"`)
}

func (s *scanner) literal(i int) (value.Value, int) {
	switch word := s.word(i); {
	case uint32(word) == 't'|'r'<<8|'u'<<16|'e'<<24:
		return value.Bit(true), i + len("true")
	case word&lowBytes(5) == 'f'|'a'<<8|'l'<<16|'s'<<24|'e'<<32:
		return value.Bit(false), i + len("false")
	case uint32(word) == 'n'|'u'<<8|'l'<<16|'l'<<24:
		return value.Null, i + len("null")
	default:
		return value.Null, s.expected(i, "a value")
	}
}
