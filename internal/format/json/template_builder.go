package json

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"tidemark/internal/format"
)

// Bounds on a template cache, for events that never settle into a few forms.
const (
	maxEdges   = 2048
	maxLearned = 1024
)

// newTemplateCache gives nil if templates cannot serve the selection.
func newTemplateCache(wanted *format.Selection) *templateCache {
	if wanted == nil || wanted.Whole() || len(wanted.Leaves()) >= maxSlots {
		return nil
	}
	t := &templateCache{nodes: map[string]*node{}, leaves: wanted.Leaves()}
	t.start = &edge{next: deadEnd, to: t.node("")}
	return t
}

var deadEnd = &edge{pattern: matchesNothing}

func (t *templateCache) node(place string) *node {
	if t.nodes[place] == nil {
		t.nodes[strings.Clone(place)] = new(node)
	}
	return t.nodes[place]
}

// templateBuilder adds to the cache the edges of one event, which the scanner has found good.
type templateBuilder struct {
	*scanner
	from    *node  // which the next edge leaves
	start   int    // of that edge's text
	emptied uint64 // the slots under the names in that text
}

// learn stores the template of the event at start.
func (s *scanner) learn(start int) {
	if t := s.templates; t.learned >= maxLearned || t.edges >= maxEdges {
		s.keys.forgotten++
		return
	}
	s.templates.learned++
	b := templateBuilder{scanner: s, from: s.templates.start.to, start: start}
	end := b.container(start, "", s.keys.root.wanted, 1)
	b.add(end, &edge{kind: thenEnd}, "", 0)
}

// container walks an object or array. A path holds the brackets and names that lead to a place, and so
// decides both what text is valid there and what is wanted.
func (b *templateBuilder) container(i int, path string, wanted *format.Selection, depth int) int {
	isObject := b.at(i) == '{'
	path += b.text(i, i+1)
	for {
		var c byte
		if c, i = b.token(i + 1); c == '}' || c == ']' {
			return i + 1
		}
		var name string
		var child *format.Selection
		if isObject {
			end := b.skipString(i + 1)
			name, child = b.text(i, end), wanted.Child(b.unescape(i+1, end-1))
			_, i = b.token(end)
			_, i = b.token(i + 1)
		}
		if c, i = b.token(b.value(i, path, name, child, depth)); c != ',' {
			return i + 1
		}
	}
}

func (b *templateBuilder) value(i int, path, name string, wanted *format.Selection, depth int) int {
	e := &edge{depth: depth}
	if wanted != nil && wanted.Whole() {
		e.slot = uint8(slices.Index(b.templates.leaves, wanted) + 1)
	} else if wanted != nil {
		for _, leaf := range wanted.Leaves() {
			b.emptied |= 2 << slices.Index(b.templates.leaves, leaf)
		}
	}
	c := b.at(i)
	if (c == '{' || c == '[') && e.slot == 0 {
		return b.container(i, path+name, wanted, depth+1)
	}
	end := b.skip(i, b.keys.unread, depth)
	switch c {
	case '{', '[':
		e.kind, e.key = thenContainer, b.keys.newKey(nil)
		b.add(i, e, path, 0xFF)
	case '"':
		e.kind, e.lead = thenString, 1
		b.add(i+1, e, path+`"`, 0)
		b.start = end - 1
		return end
	case 't', 'f', 'n':
		e.lead = end - i
		b.add(end, e, path, 0)
	case '-':
		e.kind, e.lead = thenNumber, 1
		b.add(i+1, e, path, 0xF0)
	default:
		e.kind = thenNumber
		b.add(i, e, path, 0xF0)
	}
	b.start = end
	return end
}

// add makes the edges for the text up to end, of which e is the last. The bits of the byte at end that are in
// peek must match too, which tells the start of a number or container from other things that could follow.
func (b *templateBuilder) add(end int, e *edge, place string, peek byte) {
	t, text := b.templates, b.text(b.start, end)
	for t.edges < maxEdges && (len(text) > 16 || len(text) == 16 && peek != 0) {
		b.link(&edge{keep: ^uint64(0)}, text[:16], 0, 0, nil)
		text = text[16:]
	}
	if t.edges >= maxEdges {
		return
	}
	e.keep, e.fills, b.emptied = ^b.emptied, 1<<e.slot, 0
	b.link(e, text, b.at(end), peek, t.node(place))
}

// link adds an edge unless it is known, and moves on to where it leads: a new node, if to is nil.
func (b *templateBuilder) link(e *edge, text string, following, peek byte, to *node) {
	var words, masks [17]byte
	copy(words[:], text)
	copy(masks[:], strings.Repeat("\xff", len(text)))
	words[len(text)], masks[len(text)] = following&peek, peek
	for i := range e.words {
		e.words[i], e.masks[i] = binary.LittleEndian.Uint64(words[8*i:]), binary.LittleEndian.Uint64(masks[8*i:])
	}
	for known := b.from.first; known != nil; known = known.other {
		if known.pattern == e.pattern {
			b.from = known.to
			return
		}
	}
	e.size, e.next, e.to = len(text), deadEnd, cmp.Or(to, new(node))
	e.other, b.from.first = b.from.first, e
	b.from = e.to
	b.templates.edges++
}
