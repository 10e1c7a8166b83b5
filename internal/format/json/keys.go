package json

import (
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"

	"tidemark/internal/format"
)

// Bounds on what a scanner remembers. Other keys are still read, more slowly.
const (
	maxKeys         = 4096
	maxKeysInObject = 1024
	maxKeyBytes     = 256
	// relearnAfter is how many forgotten keys make a scanner start afresh, in case the events have changed.
	relearnAfter = 1 << 20
)

// key is a member name that the scanner has met at one place in the events. Events mostly repeat the
// order of their keys, so the scanner compares two words with the key that came next last time, and
// only on a miss looks the name up. Everything known about a name is then at hand, with no case folding.
type key struct {
	pattern         // the first 16 bytes of the spelling
	spelling string // as written, with its quotes
	next     *key   // the key that followed last time
	first    *key   // the key that the value's members began with last time
	wanted   *format.Selection
	// ambiguous says that another key of the same object may differ from this one only in case.
	ambiguous bool

	name    string
	record  uint64 // the last record built with this key in it
	members []*key // an open-addressed table of the keys met in the value
	count   int    // of members
}

// foldedKey identifies the keys of one object that differ only in case or escapes.
type foldedKey struct {
	parent *key
	name   string
}

// keyTree is all the keys that a scanner remembers.
type keyTree struct {
	root         *key
	unread       *key // the parent of objects that no path leads to
	unmatched    *key // matches no text, and stands for "no prediction"
	folded       map[foldedKey]bool
	placeholders map[*format.Selection]*key // placeholders for the keys that there was no room for
	count        int
	forgotten    int
}

func newKeyTree(wanted *format.Selection) keyTree {
	t := keyTree{unmatched: &key{pattern: matchesNothing}, folded: map[foldedKey]bool{}, placeholders: map[*format.Selection]*key{}}
	t.root, t.unread = t.newKey(wanted), t.newKey(nil)
	return t
}

func (t *keyTree) newKey(wanted *format.Selection) *key {
	return &key{pattern: matchesNothing, next: t.unmatched, first: t.unmatched, wanted: wanted}
}

// prediction is where the key that follows k is remembered. A placeholder serves objects at many places, so
// what followed it in one says nothing of another; all placeholders are ambiguous.
func (k *key) prediction(parent *key) **key {
	if k.ambiguous {
		return &parent.first
	}
	return &k.next
}

// endsAt completes begins for the text at i.
func (k *key) endsAt(w view, i int) bool {
	size := len(k.spelling)
	return size <= 16 || i+size <= w.size && w.text(i, i+size) == k.spelling
}

// slot is where the search for a spelling starts, given its first two words, masked, and its last byte but one.
func (k *key) slot(low, high uint64, last byte) int {
	hash := (low + bits.RotateLeft64(high, 29) + uint64(last)) * 0x9E3779B97F4A7C15
	return int(hash>>48) & (len(k.members) - 1)
}

func (k *key) addMember(member *key) {
	if k.count++; 4*k.count > len(k.members) {
		old := k.members
		k.members = make([]*key, max(16, 2*len(old)))
		for _, m := range old {
			if m != nil {
				k.place(m)
			}
		}
	}
	k.place(member)
}

func (k *key) place(member *key) {
	at := k.slot(member.words[0], member.words[1], member.spelling[len(member.spelling)-2])
	for k.members[at] != nil {
		at = (at + 1) & (len(k.members) - 1)
	}
	k.members[at] = member
}

// lookUp reads the key at i, which was not the predicted one. It gives the position past its closing quote.
func (s *scanner) lookUp(i int, parent *key) (*key, int) {
	w := s.view
	low, high := w.word(i), w.word(i+8)
	if byte(low) != '"' {
		return nil, s.expected(i, "a field name in double quotes")
	}
	// Setting the opening quote to a letter keeps it from being a stop.
	size := firstMark(stringStops(low | 0x40))
	size += firstMark(stringStops(high)) & -(size >> 3)
	end := i + size + 1
	if w.at(end-1) != '"' {
		if end = s.skipString(i + 1); end < 0 {
			return nil, end
		}
	}
	lowMask, highMask := lowBytes(end-i), lowBytes(max(end-i-8, 0))
	if len(parent.members) > 0 {
		at := parent.slot(low&lowMask, high&highMask, w.at(end-2))
		for ; parent.members[at] != nil; at = (at + 1) & (len(parent.members) - 1) {
			if k := parent.members[at]; k.begins(low, high) && k.endsAt(w, i) {
				return k, end
			}
		}
	}
	k := s.addKey(i, end, parent)
	if k.spelling != "" {
		k.words, k.masks = [2]uint64{low & lowMask, high & highMask}, [2]uint64{lowMask, highMask}
		parent.addMember(k)
	}
	return k, end
}

// addKey makes the key for a new name. With no room left it gives a placeholder, which has no spelling
// and whose name holds only until the next key is read.
func (s *scanner) addKey(start, end int, parent *key) *key {
	name := s.unescape(start+1, end-1)
	wanted, t := parent.wanted.Child(name), &s.keys
	if !utf8.ValidString(name) || t.count >= maxKeys || parent.count >= maxKeysInObject || end-start > maxKeyBytes {
		t.forgotten++
		k := t.placeholders[wanted]
		if k == nil {
			k = t.newKey(wanted)
			t.placeholders[wanted] = k
		}
		k.name, k.ambiguous = name, true
		return k
	}
	k := t.newKey(wanted)
	k.name, k.spelling = strings.Clone(name), strings.Clone(s.text(start, end))
	folded := foldedKey{parent, string(appendFolded(nil, name))}
	k.ambiguous, t.folded[folded] = t.folded[folded], true
	t.count++
	return k
}

// appendFolded adds a spelling of name that is the same for all names that strings.EqualFold finds equal.
func appendFolded(dst []byte, name string) []byte {
	for _, r := range name {
		switch {
		case 'a' <= r && r <= 'z':
			r -= 'a' - 'A'
		case r >= utf8.RuneSelf:
			for first, other := r, unicode.SimpleFold(r); other != first; other = unicode.SimpleFold(other) {
				r = min(r, other)
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
	return dst
}
