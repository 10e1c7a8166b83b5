package format

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

// Bounds on a trail, for events that never settle into a few forms.
const (
	maxHops    = 2048
	maxLessons = 1024
)

// newTrail gives nil if a trail cannot serve the selection.
func newTrail(wanted *selection) *trail {
	if wanted == nil || wanted.whole() || len(wanted.leaves()) >= maxSlots {
		return nil
	}
	t := &trail{junctions: map[string]*junction{}, leaves: wanted.leaves()}
	t.start = &hop{next: deadEnd, to: t.junction("")}
	return t
}

var deadEnd = &hop{pattern: matchesNothing}

func (t *trail) junction(place string) *junction {
	if t.junctions[place] == nil {
		t.junctions[strings.Clone(place)] = new(junction)
	}
	return t.junctions[place]
}

// lesson adds to a trail the hops of one event, which the scanner has found good.
type lesson struct {
	*scanner
	from    *junction // which the next hop leaves
	start   int       // of that hop's text
	emptied uint64    // the slots under the names in that text
}

func (s *scanner) teach(start int) {
	if t := s.trail; t.lessons >= maxLessons || t.hops >= maxHops {
		s.keys.forgotten++
		return
	}
	s.trail.lessons++
	l := lesson{scanner: s, from: s.trail.start.to, start: start}
	end := l.container(start, "", s.keys.root.wanted, 1)
	l.add(end, &hop{kind: hopEnd}, "", 0)
}

// container walks an object or array. A path holds the brackets and names that lead to a place, and so
// decides both what text is valid there and what is wanted.
func (l *lesson) container(i int, path string, wanted *selection, depth int) int {
	isObject := l.at(i) == '{'
	path += l.text(i, i+1)
	for {
		var c byte
		if c, i = l.token(i + 1); c == '}' || c == ']' {
			return i + 1
		}
		var name string
		var child *selection
		if isObject {
			end := l.skipString(i + 1)
			name, child = l.text(i, end), wanted.child(l.unescape(i+1, end-1))
			_, i = l.token(end)
			_, i = l.token(i + 1)
		}
		if c, i = l.token(l.value(i, path, name, child, depth)); c != ',' {
			return i + 1
		}
	}
}

func (l *lesson) value(i int, path, name string, wanted *selection, depth int) int {
	h := &hop{depth: depth}
	if wanted != nil && wanted.whole() {
		h.slot = uint8(slices.Index(l.trail.leaves, wanted) + 1)
	} else if wanted != nil {
		for _, leaf := range wanted.leaves() {
			l.emptied |= 2 << slices.Index(l.trail.leaves, leaf)
		}
	}
	c := l.at(i)
	if (c == '{' || c == '[') && h.slot == 0 {
		return l.container(i, path+name, wanted, depth+1)
	}
	end := l.skip(i, l.keys.unread, depth)
	switch c {
	case '{', '[':
		h.kind, h.key = hopContainer, l.keys.newKey(nil)
		l.add(i, h, path, 0xFF)
	case '"':
		h.kind, h.lead = hopString, 1
		l.add(i+1, h, path+`"`, 0)
		l.start = end - 1
		return end
	case 't', 'f', 'n':
		h.lead = end - i
		l.add(end, h, path, 0)
	case '-':
		h.kind, h.lead = hopNumber, 1
		l.add(i+1, h, path, 0xF0)
	default:
		h.kind = hopNumber
		l.add(i, h, path, 0xF0)
	}
	l.start = end
	return end
}

// add makes the hops for the text up to end, of which h is the last. The bits of the byte at end that are in
// peek must match too, which tells the start of a number or container from other things that could follow.
func (l *lesson) add(end int, h *hop, place string, peek byte) {
	t, text := l.trail, l.text(l.start, end)
	for t.hops < maxHops && (len(text) > 16 || len(text) == 16 && peek != 0) {
		l.link(&hop{keep: ^uint64(0)}, text[:16], 0, 0, nil)
		text = text[16:]
	}
	if t.hops >= maxHops {
		return
	}
	h.keep, h.fills, l.emptied = ^l.emptied, 1<<h.slot, 0
	l.link(h, text, l.at(end), peek, t.junction(place))
}

// link adds a hop unless it is known, and moves on to where it leads: a new junction, if to is nil.
func (l *lesson) link(h *hop, text string, following, peek byte, to *junction) {
	var words, masks [17]byte
	copy(words[:], text)
	copy(masks[:], strings.Repeat("\xff", len(text)))
	words[len(text)], masks[len(text)] = following&peek, peek
	for i := range h.words {
		h.words[i], h.masks[i] = binary.LittleEndian.Uint64(words[8*i:]), binary.LittleEndian.Uint64(masks[8*i:])
	}
	for known := l.from.first; known != nil; known = known.other {
		if known.pattern == h.pattern {
			l.from = known.to
			return
		}
	}
	h.size, h.next, h.to = len(text), deadEnd, cmp.Or(to, new(junction))
	h.other, l.from.first = l.from.first, h
	l.from = h.to
	l.trail.hops++
}
