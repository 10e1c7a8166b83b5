package format

import "tidemark/internal/value"

// A trail is the quick way through events that look like earlier ones. Between one value and the next, events
// repeat the same few stretches of text, such as `","ts":"` or `},{"id":`. Each stretch that the scanner has
// once found valid at a place becomes a hop, and an event made of known hops is checked by comparing two
// words for each, with no parsing of names, punctuation or nesting. Any other event, and any that is bad,
// is left to the scanner, so a trail changes nothing but speed.
type trail struct {
	start     *hop
	junctions map[string]*junction
	leaves    []*selection // the wanted values; leaf i has slot i+1
	spans     [maxSlots]span
	built     [maxSlots]value.Value
	present   uint64 // the slots that this event has filled
	tail      tail
	hops      int
	lessons   int
}

// maxSlots is the width of the masks of slots. Slot 0 takes the values that are not wanted.
const maxSlots = 64

// span is where a wanted value lies. Its end is 0 if the value is already built.
type span struct{ start, end int }

type hopKind uint8

// What follows a hop's text.
const (
	hopOn        hopKind = iota // another hop
	hopString                   // the contents of a string
	hopNumber                   // the digits of a number
	hopContainer                // a record or array that is wanted whole
	hopEnd                      // nothing: the event has ended
)

// hop is up to 16 bytes of text, which may end with the start of a value, and what to do after them.
type hop struct {
	pattern
	size  int
	next  *hop   // the hop that followed last time
	keep  uint64 // the slots that a repeated name does not empty
	fills uint64 // the bit of slot
	lead  int    // how many bytes of the value the text includes
	kind  hopKind
	slot  uint8
	to    *junction
	other *hop // the next that leaves the same junction
	key   *key // for a container
	depth int  // for a container
}

// junction is a place in the events from which hops leave. None of their texts starts with another.
type junction struct {
	first *hop
	hints [32]*hop // the hop that last matched, by a hash of the text
}

func hintOf(low uint64) int { return int(uint32(low>>16) * 0x9E3779B1 >> 27) }

// follow reads the event at i into the scanner's row, or gives failed if the trail does not lead through it.
func (s *scanner) follow(i int) int {
	t := s.trail
	t.present = 0
	t.tail.fill(s.window)
	for h := t.start; ; {
		if h, i = t.run(s.window, h, i); h == nil {
			return failed
		}
		if h.kind == hopEnd {
			s.fillFromSpans()
			return i
		}
		if i = s.unusualValue(h); i == failed || s.flaw != nil {
			return failed
		}
	}
}

// run takes hops until the event ends, a value needs the scanner, or no hop fits, when it gives nil.
// It calls nothing, so that its variables stay in registers.
func (t *trail) run(w window, h *hop, i int) (*hop, int) {
	for {
		low, high := w.words(i, &t.tail)
		next := h.next
		if !next.begins(low, high) {
			if h.kind == hopString && byte(low) != '"' || h.kind == hopNumber && continuesNumber(byte(low)) {
				return h, i
			}
			hint := &h.to.hints[hintOf(low)]
			if next = *hint; next == nil || !next.begins(low, high) {
				for next = h.to.first; next != nil && !next.begins(low, high); {
					next = next.other
				}
				if next == nil {
					return nil, i
				}
				*hint = next
			}
			h.next = next
		}
		h = next
		i += h.size
		t.present = t.present&h.keep | h.fills
		at := &t.spans[h.slot%maxSlots]
		at.start = i - h.lead
		if h.kind == hopString {
			// Two words a turn, so that short strings of any length take the same branches.
			for ; ; i += 16 {
				low, high = w.words(i, &t.tail)
				low, high = plainStops(low), plainStops(high)
				if low|high != 0 {
					i += firstMarkOfTwo(low, high)
					break
				}
			}
		} else if h.kind == hopNumber {
			low, high = w.words(i, &t.tail)
			marks, moreMarks := nonDigits(low), nonDigits(high)
			if marks&0x80 != 0 || low&0xF0FF == '0'<<8|'0' {
				return h, i
			}
			// If the first mark is a point and a digit follows it, the number runs on to the second.
			if first := marks & -marks; low&(first<<1-first>>7) == first>>7*'.' && first<<8&^marks != 0 {
				marks ^= first
			}
			if marks|moreMarks == 0 {
				return h, i
			}
			i += firstMarkOfTwo(marks, moreMarks)
		} else if h.kind != hopOn {
			return h, i
		}
		at.end = i
	}
}

func continuesNumber(c byte) bool { return c == '.' || c|0x20 == 'e' }

// unusualValue has the scanner read the value after a hop, and gives the position of the next hop.
func (s *scanner) unusualValue(h *hop) (end int) {
	at := &s.trail.spans[h.slot]
	if h.slot == 0 {
		end = s.skip(at.start, nil, 0)
	} else {
		at.end = 0
		s.trail.built[h.slot], end = s.build(at.start, h.key, h.depth)
	}
	if h.kind == hopString && end != failed {
		return end - 1 // a closing quote belongs to the next hop
	}
	if end != failed && continuesNumber(s.at(end)) {
		return failed
	}
	return end
}

func (s *scanner) fillFromSpans() {
	t, w := s.trail, s.window
	for i, leaf := range t.leaves {
		slot := uint(i+1) % maxSlots
		if t.present>>slot&1 == 0 {
			continue
		}
		var v value.Value
		switch at := t.spans[slot]; {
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
		leaf.set(s.row, v)
	}
}
