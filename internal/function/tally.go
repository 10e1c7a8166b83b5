package function

import (
	"hash/maphash"
	"strings"
	"unsafe"

	"tidemark/internal/value"
)

// maxUnindexed is the size up to which searching the entries beats an index.
const maxUnindexed = 32

var tallySeed = maphash.MakeSeed()

// tally counts how often each value occurs, so that rows can be taken out again. A value is known by its bytes, as
// value.Encoder.Key writes them. Numbers and short texts lie inside their entries, so they need no allocation.
type tally struct {
	entries []tallyEntry
	*tallyExtras
}

// tallyExtras is what most tallies do without.
type tallyExtras struct {
	slots     []uint32 // past maxUnindexed, an open-addressed index: an entry's position plus 1
	long      []string // by position, the keys that do not fit their entries; it may be shorter than entries
	longBytes int
}

type tallyEntry struct {
	tag   tallyTag
	count int64
}

// tallyTag is a key of up to 15 bytes and then its length, or a longer key's hash and then longTag.
type tallyTag [2]uint64

const longTag = 0xFF

func (t *tallyTag) bytes() *[16]byte { return (*[16]byte)(unsafe.Pointer(t)) }

func (t *tallyTag) isLong() bool { return t.bytes()[15] == longTag }

func tagOf(key string) (tag tallyTag) {
	if len(key) < len(tag.bytes()) {
		tag.bytes()[15] = byte(copy(tag.bytes()[:], key))
	} else {
		tag[0], tag.bytes()[15] = maphash.String(tallySeed, key), longTag
	}
	return tag
}

// key views the key of entry i until the tally changes.
func (t *tally) key(i int) string {
	tag := &t.entries[i].tag
	if tag.isLong() {
		return t.long[i]
	}
	return value.UnsafeText(tag.bytes()[:tag.bytes()[15]]).Text()
}

func (t *tally) indexed() bool { return t.tallyExtras != nil && t.slots != nil }

func (t *tally) home(tag tallyTag) int {
	return int(maphash.Comparable(tallySeed, tag) & uint64(len(t.slots)-1))
}

func (t *tally) after(slot int) int { return (slot + 1) & (len(t.slots) - 1) }

// find gives the key's position, or -1.
func (t *tally) find(tag tallyTag, key string) int {
	is := func(i int) bool { return t.entries[i].tag == tag && (!tag.isLong() || t.long[i] == key) }
	if t.indexed() {
		for slot := t.home(tag); t.slots[slot] != 0; slot = t.after(slot) {
			if i := int(t.slots[slot] - 1); is(i) {
				return i
			}
		}
		return -1
	}
	for i := range t.entries {
		if is(i) {
			return i
		}
	}
	return -1
}

// add changes the count of a key, which goes once that is not positive. It gives the change in the tally's size.
func (t *tally) add(key string, change int64) (bytes int) {
	tag := tagOf(key)
	i := t.find(tag, key)
	if i >= 0 {
		if t.entries[i].count += change; t.entries[i].count > 0 {
			return 0
		}
	}
	before := t.size()
	if i >= 0 {
		t.delete(i)
	} else if change > 0 {
		t.insert(tallyEntry{tag, change}, key)
	}
	return t.size() - before
}

func (t *tally) size() int {
	size := cap(t.entries) * int(unsafe.Sizeof(tallyEntry{}))
	if t.tallyExtras != nil {
		size += int(unsafe.Sizeof(*t.tallyExtras)) + 4*cap(t.slots) + int(unsafe.Sizeof(""))*cap(t.long) + t.longBytes
	}
	return size
}

func (t *tally) insert(entry tallyEntry, key string) {
	i := len(t.entries)
	if i == cap(t.entries) && i > 0 && i < maxUnindexed {
		t.entries = append(make([]tallyEntry, 0, min(6*i, maxUnindexed)), t.entries...) // doubling would be most of the work
	}
	t.entries = append(t.entries, entry)
	if t.tallyExtras == nil && (entry.tag.isLong() || i == maxUnindexed) {
		t.tallyExtras = new(tallyExtras)
	}
	if entry.tag.isLong() {
		t.long = append(append(t.long, make([]string, i-len(t.long))...), strings.Clone(key))
		t.longBytes += len(key)
	}
	switch {
	case i >= maxUnindexed && 2*i >= len(t.slots):
		t.slots = make([]uint32, max(2*len(t.slots), 4*maxUnindexed))
		for i := range t.entries {
			t.slots[t.slotOf(i, 0)] = uint32(i + 1)
		}
	case t.indexed():
		t.slots[t.slotOf(i, 0)] = uint32(i + 1)
	}
}

// slotOf is the first slot with such contents on the way of entry i.
func (t *tally) slotOf(i, contents int) int {
	slot := t.home(t.entries[i].tag)
	for t.slots[slot] != uint32(contents) {
		slot = t.after(slot)
	}
	return slot
}

// delete puts the last entry in the place of entry i.
func (t *tally) delete(i int) {
	last := len(t.entries) - 1
	if t.indexed() {
		// The entries that follow the emptied slot may have passed over it, so they are placed again.
		slot := t.slotOf(i, i+1)
		t.slots[slot] = 0
		for slot = t.after(slot); t.slots[slot] != 0; slot = t.after(slot) {
			moved := t.slots[slot]
			t.slots[slot] = 0
			t.slots[t.slotOf(int(moved-1), 0)] = moved
		}
		if i < last {
			t.slots[t.slotOf(last, last+1)] = uint32(i + 1)
		}
	}
	if t.tallyExtras != nil && i < len(t.long) {
		t.longBytes -= len(t.long[i])
		if t.long[i] = ""; last < len(t.long) {
			t.long[i] = t.long[last]
			t.long[last], t.long = "", t.long[:last]
		}
	}
	t.entries[i], t.entries = t.entries[last], t.entries[:last]
}
