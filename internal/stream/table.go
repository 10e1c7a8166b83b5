package stream

import (
	"hash/maphash"

	"tidemark/internal/value"
)

var tableSeed = maphash.MakeSeed()

// groupTable maps keys to groups, in order of first use. Unlike a Go map it holds no pointer for each
// key, so millions of keys cost the garbage collector nothing, and it is emptied and reused whole.
type groupTable struct {
	slots   []uint64 // open addressing: the high half of the hash, then the entry's index plus 1
	entries []tableEntry
	keys    []byte
}

type tableEntry struct {
	group
	keyEnd  int
	changed bool // since the last round of provisional rows
}

func (t *groupTable) key(i int) string {
	start := 0
	if i > 0 {
		start = t.entries[i-1].keyEnd
	}
	return value.TextOver(t.keys[start:t.entries[i].keyEnd]).Text()
}

// probe gives the key's entry, or nil and the slot where it would go.
func (t *groupTable) probe(key string, hash uint32) (*tableEntry, *uint64) {
	mask := uint32(len(t.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := &t.slots[at]
		if *slot == 0 {
			return nil, slot
		}
		if i := int(uint32(*slot)) - 1; uint32(*slot>>32) == hash && t.key(i) == key {
			return &t.entries[i], nil
		}
	}
}

func hashKey(key string) uint32 { return uint32(maphash.String(tableSeed, key)) }

func (t *groupTable) find(key string) *tableEntry {
	if len(t.entries) == 0 {
		return nil
	}
	entry, _ := t.probe(key, hashKey(key))
	return entry
}

// enter finds the key's entry, or adds one whose group the caller must set.
func (t *groupTable) enter(key string) (entry *tableEntry, added bool) {
	if len(t.entries)*3 >= len(t.slots)*2 {
		t.grow()
	}
	hash := hashKey(key)
	entry, slot := t.probe(key, hash)
	if entry != nil {
		return entry, false
	}
	t.keys = append(t.keys, key...)
	t.entries = append(t.entries, tableEntry{keyEnd: len(t.keys)})
	*slot = uint64(hash)<<32 | uint64(len(t.entries))
	return &t.entries[len(t.entries)-1], true
}

func (t *groupTable) grow() {
	old := t.slots
	t.slots = make([]uint64, max(2*len(old), 4))
	mask := uint32(len(t.slots) - 1)
	for _, slot := range old {
		if slot != 0 {
			at := uint32(slot>>32) & mask
			for t.slots[at] != 0 {
				at = (at + 1) & mask
			}
			t.slots[at] = slot
		}
	}
}

// reset empties the table. It keeps its memory unless clearing that would cost far more than its last use.
func (t *groupTable) reset() {
	if len(t.slots) > 64*(len(t.entries)+1) {
		*t = groupTable{}
	}
	clear(t.slots)
	t.entries, t.keys = t.entries[:0], t.keys[:0]
}

func (t *groupTable) size() int { return 8*len(t.slots) + 24*len(t.entries) + len(t.keys) }
