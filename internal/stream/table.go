package stream

import (
	"encoding/binary"
	"hash/maphash"

	"tidemark/internal/invariants"
	"tidemark/internal/value"
)

var tableSeed = maphash.MakeSeed()

// groupTable maps keys to groups, in order of first use. Unlike a Go map it holds no pointer for each
// key, so millions of keys cost the garbage collector nothing, and it is emptied and reused whole.
type groupTable struct {
	slots    []uint64 // open addressing: the hash, then the entry's index plus 1
	entries  []tableEntry
	longKeys []byte
}

// tableEntry fills half a cache line. A usual key lies inside it, which saves a miss.
type tableEntry struct {
	group
	changed bool // since the last round of provisional rows
	length  uint8
	short   [18]byte // the key or, if length is longKey, its start and end in longKeys
}

const longKey = 255

func (t *groupTable) key(i int) string {
	entry := &t.entries[i]
	if entry.length != longKey {
		return value.UnsafeText(entry.short[:entry.length]).Text()
	}
	return value.UnsafeText(t.longKeys[binary.LittleEndian.Uint64(entry.short[:]):binary.LittleEndian.Uint64(entry.short[8:])]).Text()
}

func hashKey(key string) uint32 { return uint32(maphash.String(tableSeed, key)) }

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

// touch reads the memory that a probe will want first, and gives something of it. Go has no prefetch.
func (t *groupTable) touch(hash uint32) uint8 {
	if len(t.entries) == 0 {
		return 0
	}
	return t.entries[max(uint32(t.slots[hash&uint32(len(t.slots)-1)]), 1)-1].length
}

func (t *groupTable) find(key string, hash uint32) *tableEntry {
	if len(t.entries) == 0 {
		return nil
	}
	entry, _ := t.probe(key, hash)
	return entry
}

// enter finds the key's entry, or adds one whose group the caller must set.
func (t *groupTable) enter(key string, hash uint32) (entry *tableEntry, added bool) {
	if len(t.entries)*2 >= len(t.slots) {
		t.grow()
	}
	entry, slot := t.probe(key, hash)
	if entry != nil {
		return entry, false
	}
	t.entries = append(t.entries, tableEntry{length: uint8(len(key))})
	entry, *slot = &t.entries[len(t.entries)-1], uint64(hash)<<32|uint64(len(t.entries))
	if copy(entry.short[:], key) < len(key) {
		entry.length = longKey
		binary.LittleEndian.PutUint64(entry.short[:], uint64(len(t.longKeys)))
		t.longKeys = append(t.longKeys, key...)
		binary.LittleEndian.PutUint64(entry.short[8:], uint64(len(t.longKeys)))
	}
	return entry, true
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
	invariants.Spoil(t.entries, tableEntry{})
	invariants.Spoil(t.longKeys, invariants.JunkByte)
	t.entries, t.longKeys = t.entries[:0], t.longKeys[:0]
}
