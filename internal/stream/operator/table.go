package operator

import (
	"encoding/binary"
	"hash/maphash"

	"tidemark/internal/function"
	"tidemark/internal/invariants"
	"tidemark/internal/stream/container"
	"tidemark/internal/value"
)

var tableSeed = maphash.MakeSeed()

// GroupTable maps keys to groups, in order of first use. Unlike a Go map it holds no pointer for each
// key, so millions of keys cost the garbage collector nothing, and it is emptied and reused whole.
type GroupTable struct {
	// Open addressing. The low bits of a key's hash choose its slot, so there they give way to the entry's index plus 1.
	slots    []uint32
	Entries  []TableEntry
	longKeys []byte
}

// TableEntry fills half a cache line. A usual key lies inside it, which saves a miss.
type TableEntry struct {
	Group
	Changed bool // since the last round of provisional rows
	length  uint8
	short   [18]byte // the key or, if length is longKey, its start and end in longKeys
}

const longKey = 255

// Key views the key of entry i until the table changes.
func (t *GroupTable) Key(i int) string {
	entry := &t.Entries[i]
	if entry.length != longKey {
		return value.UnsafeText(entry.short[:entry.length]).Text()
	}
	return value.UnsafeText(t.longKeys[binary.LittleEndian.Uint64(entry.short[:]):binary.LittleEndian.Uint64(entry.short[8:])]).Text()
}

// HashKey is the hash that a GroupTable wants. It differs between processes, so it is never stored.
func HashKey(key string) uint32 { return uint32(maphash.String(tableSeed, key)) }

// probe gives the key's entry, or nil and the slot where it would go.
func (t *GroupTable) probe(key string, hash uint32) (*TableEntry, *uint32) {
	mask := uint32(len(t.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := &t.slots[at]
		if *slot == 0 {
			return nil, slot
		}
		if i := int(*slot&mask) - 1; (*slot^hash)&^mask == 0 && t.Key(i) == key {
			return &t.Entries[i], nil
		}
	}
}

// Touch reads the memory that a probe will want first, and gives something of it. Go has no prefetch.
func (t *GroupTable) Touch(hash uint32) uint8 {
	if len(t.Entries) == 0 {
		return 0
	}
	mask := uint32(len(t.slots) - 1)
	return t.Entries[max(t.slots[hash&mask]&mask, 1)-1].length
}

// Find returns the key's entry, or nil.
func (t *GroupTable) Find(key string, hash uint32) *TableEntry {
	if len(t.Entries) == 0 {
		return nil
	}
	entry, _ := t.probe(key, hash)
	return entry
}

// Enter finds the key's entry, or adds one whose group the caller must set.
func (t *GroupTable) Enter(key string, hash uint32) (entry *TableEntry, added bool) {
	if len(t.Entries)*2 >= len(t.slots) {
		t.grow()
	}
	entry, slot := t.probe(key, hash)
	if entry != nil {
		return entry, false
	}
	t.Entries = append(t.Entries, TableEntry{length: uint8(len(key))})
	entry, *slot = &t.Entries[len(t.Entries)-1], hash&^uint32(len(t.slots)-1)|uint32(len(t.Entries))
	if copy(entry.short[:], key) < len(key) {
		entry.length = longKey
		binary.LittleEndian.PutUint64(entry.short[:], uint64(len(t.longKeys)))
		t.longKeys = append(t.longKeys, key...)
		binary.LittleEndian.PutUint64(entry.short[8:], uint64(len(t.longKeys)))
	}
	return entry, true
}

func (t *GroupTable) grow() {
	t.slots = make([]uint32, max(2*len(t.slots), 4))
	mask := uint32(len(t.slots) - 1)
	var hashes [StagedRows]uint32
	for first := 0; first < len(t.Entries); first += len(hashes) {
		staged := hashes[:min(len(hashes), len(t.Entries)-first)]
		for i := range staged {
			staged[i] = HashKey(t.Key(first + i))
		}
		for i, hash := range staged {
			at := hash & mask
			for t.slots[at] != 0 {
				at = (at + 1) & mask
			}
			t.slots[at] = hash&^mask | uint32(first+i+1)
		}
	}
}

// Reset empties the table. It keeps its memory unless clearing that would cost far more than its last use.
func (t *GroupTable) Reset() {
	if len(t.slots) > 64*(len(t.Entries)+1) {
		*t = GroupTable{}
	}
	clear(t.slots)
	invariants.Spoil(t.Entries, TableEntry{})
	invariants.Spoil(t.longKeys, invariants.JunkByte)
	t.Entries, t.longKeys = t.Entries[:0], t.longKeys[:0]
}

// Size estimates the bytes in use.
func (t *GroupTable) Size() int {
	return container.SliceBytes(t.slots) + container.SliceBytes(t.Entries) + container.SliceBytes(t.longKeys)
}

// Group is one key's state within a slice or session.
type Group struct {
	Id       function.AccumulatorID
	Spelling Spelling
}

// StagedRows is how many rows go through each stage of a fold together. In a short loop the processor
// waits for many cache misses at once, and with many keys those are most of the cost.
const StagedRows = 64
