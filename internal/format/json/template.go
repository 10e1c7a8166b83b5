package json

import (
	"tidemark/internal/format"
	"tidemark/internal/value"
)

// templateCache is the fast path for events that look like earlier ones. Take this event, of which the query reads ts:
//
//	{"id":"a7","ts":1200}
//
// Apart from its values it is three pieces of fixed text: `{"id":"`, `","ts":` and `}`. Once the scanner has found
// the event valid, learn stores each piece as an edge in a graph, with the kind of value that follows it. A later
// event is matched by comparing two machine words for each edge and skipping the value, with no parsing of names,
// punctuation or nesting. Edges from different events meet at shared nodes, so fields may come in any order that
// has been seen. An event that leaves the graph, as every bad one does, is read by the scanner from its start.
// So the cache changes nothing but speed.
type templateCache struct {
	start   *edge
	nodes   map[string]*node
	leaves  []*format.Selection // the wanted values; leaf i has slot i+1
	extents [maxSlots]extent
	built   [maxSlots]value.Value
	present uint64 // the slots that this event has filled
	tail    tail
	edges   int
	learned int
}

// maxSlots is the width of the masks of slots. Slot 0 takes the values that are not wanted.
const maxSlots = 64

// extent is where a wanted value lies. Its end is 0 if the value is already built.
type extent struct{ start, end int }

type edgeKind uint8

// What follows an edge's text.
const (
	thenEdge      edgeKind = iota // another edge
	thenString                    // the contents of a string
	thenNumber                    // the digits of a number
	thenContainer                 // a record or array that is wanted whole
	thenEnd                       // nothing: the event has ended
)

// edge is up to 16 bytes of text, which may end with the start of a value, and what to do after them.
type edge struct {
	pattern
	size  int
	next  *edge  // the edge that followed last time
	keep  uint64 // the slots that a repeated name does not empty
	fills uint64 // the bit of slot
	lead  int    // how many bytes of the value the text includes
	kind  edgeKind
	slot  uint8
	to    *node
	other *edge // the next that leaves the same node
	key   *key  // for a container
	depth int   // for a container
}

// node is a place in the events from which edges leave. None of their texts starts with another.
type node struct {
	first *edge
	hints [32]*edge // the edge that last matched, by a hash of the text
}

const hintFactor = 0x61C88647

func hintOf(low uint64) int { return int(uint32(low>>16) * hintFactor >> 27) }

// portable is set by tests, so that they check followByWords on every processor.
var portable bool

// matchTemplate reads the event at i into the scanner's row, or gives failed if no template matches it.
func (s *scanner) matchTemplate(i int) int {
	t := s.templates
	t.present = 0
	t.tail.fill(s.view)
	for e := t.start; ; {
		if e, i = t.follow(s.view, e, i); e == nil {
			return failed
		}
		if e.kind == thenEnd {
			s.fillFromExtents()
			return i
		}
		if i = s.unusualValue(e); i == failed || s.rejection != nil {
			return failed
		}
	}
}

// followByWords follows edges until the event ends, a value needs the scanner, or no edge fits, when it gives nil.
// It calls nothing, so that its variables stay in registers. template_amd64.s does the same with vector instructions.
func (t *templateCache) followByWords(w view, e *edge, i int) (*edge, int) {
	for {
		low, high := w.words(i, &t.tail)
		next := e.next
		if !next.begins(low, high) {
			if e.kind == thenString && byte(low) != '"' || e.kind == thenNumber && continuesNumber(byte(low)) {
				return e, i
			}
			hint := &e.to.hints[hintOf(low)]
			if next = *hint; next == nil || !next.begins(low, high) {
				for next = e.to.first; next != nil && !next.begins(low, high); {
					next = next.other
				}
				if next == nil {
					return nil, i
				}
				*hint = next
			}
			e.next = next
		}
		e = next
		i += e.size
		t.present = t.present&e.keep | e.fills
		at := &t.extents[e.slot%maxSlots]
		at.start = i - e.lead
		if e.kind == thenString {
			// Two words a turn, so that short strings of any length take the same branches.
			for ; ; i += 16 {
				low, high = w.words(i, &t.tail)
				low, high = plainStops(low), plainStops(high)
				if low|high != 0 {
					i += firstMarkOfTwo(low, high)
					break
				}
			}
		} else if e.kind == thenNumber {
			low, high = w.words(i, &t.tail)
			marks, moreMarks := nonDigits(low), nonDigits(high)
			if marks&0x80 != 0 || low&0xF0FF == '0'<<8|'0' {
				return e, i
			}
			// If the first mark is a point and a digit follows it, the number runs on to the second.
			if first := marks & -marks; low&(first<<1-first>>7) == first>>7*'.' && first<<8&^marks != 0 {
				marks ^= first
			}
			if marks|moreMarks == 0 {
				return e, i
			}
			i += firstMarkOfTwo(marks, moreMarks)
		} else if e.kind != thenEdge {
			return e, i
		}
		at.end = i
	}
}

func continuesNumber(c byte) bool { return c == '.' || c|0x20 == 'e' }

// unusualValue has the scanner read the value after an edge, and gives the position of the next edge.
func (s *scanner) unusualValue(e *edge) (end int) {
	at := &s.templates.extents[e.slot]
	if e.slot == 0 {
		end = s.skip(at.start, nil, 0)
	} else {
		at.end = 0
		s.templates.built[e.slot], end = s.build(at.start, e.key, e.depth)
	}
	if e.kind == thenString && end != failed {
		return end - 1 // a closing quote belongs to the next edge
	}
	if end != failed && continuesNumber(s.at(end)) {
		return failed
	}
	return end
}

func (s *scanner) fillFromExtents() {
	t, w := s.templates, s.view
	for i, leaf := range t.leaves {
		slot := uint(i+1) % maxSlots
		if t.present>>slot&1 == 0 {
			continue
		}
		var v value.Value
		switch at := t.extents[slot]; {
		case at.end == 0:
			v = t.built[slot]
		case w.at(at.start) == '"':
			v = value.Text(w.text(at.start+1, at.end))
		case w.at(at.start) > '9':
			v, _ = s.literal(at.start)
		case at.end-at.start <= 8:
			v = shortNumber(w.word(at.start), at.end-at.start)
		default:
			v, _ = s.number(at.start)
		}
		leaf.Set(s.row, v)
	}
}
