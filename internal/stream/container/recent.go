package container

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"unsafe"

	"tidemark/internal/value"
)

// Recent holds a state for each key, in the order that the keys were last used.
type Recent[T any] struct {
	keep value.Time
	// Open addressing. With a short key inside its entry, a lookup misses the cache twice where a Go map would four times.
	slots          []recentSlot[T]
	count          int
	oldest, newest *Used[T]
	keyBytes       int // of the keys that are not short
}

type recentSlot[T any] struct {
	hash  uint64
	entry *Used[T] // nil if the slot is free
}

var recentSeed = maphash.MakeSeed()

// Used is one key's entry in a Recent.
type Used[T any] struct {
	Key          string
	short        [24]byte // holds the key if that fits
	Last         value.Time
	State        T
	older, newer *Used[T]
}

// NewRecent makes an empty one, whose keys are due so long after their last use, which may be value.Never.
func NewRecent[T any](keep value.Time) Recent[T] {
	return Recent[T]{keep: keep}
}

// Enter finds a key, or adds a copy of it as used at the given time.
func (r *Recent[T]) Enter(key string, at value.Time) (entry *Used[T], added bool) {
	if 4*r.count >= 3*len(r.slots) {
		r.grow()
	}
	hash := maphash.String(recentSeed, key)
	slot := &r.slots[r.probe(key, hash)]
	if slot.entry != nil {
		return slot.entry, false
	}
	entry = &Used[T]{Last: at}
	if len(key) <= len(entry.short) {
		entry.Key = unsafe.String(&entry.short[0], copy(entry.short[:], key))
	} else {
		entry.Key, r.keyBytes = strings.Clone(key), r.keyBytes+Allocated(len(key))
	}
	*slot, r.count = recentSlot[T]{hash, entry}, r.count+1
	r.link(entry)
	return entry, true
}

// probe gives the key's slot, or the free one where it would go.
func (r *Recent[T]) probe(key string, hash uint64) uint64 {
	mask := uint64(len(r.slots) - 1)
	for at := hash & mask; ; at = (at + 1) & mask {
		if slot := &r.slots[at]; slot.entry == nil || slot.hash == hash && slot.entry.Key == key {
			return at
		}
	}
}

func (r *Recent[T]) grow() {
	old := r.slots
	r.slots = make([]recentSlot[T], max(2*len(old), 4))
	for _, slot := range old {
		if slot.entry != nil {
			r.slots[r.freeFrom(slot.hash)] = slot
		}
	}
}

func (r *Recent[T]) freeFrom(hash uint64) uint64 {
	mask := uint64(len(r.slots) - 1)
	at := hash & mask
	for r.slots[at].entry != nil {
		at = (at + 1) & mask
	}
	return at
}

// Touch notes a use, which is no earlier than any other.
func (r *Recent[T]) Touch(entry *Used[T], at value.Time) {
	if entry.Last = at; r.keep != value.Never {
		r.unlink(entry)
		r.link(entry)
	}
}

// Remove forgets a key.
func (r *Recent[T]) Remove(entry *Used[T]) {
	r.unlink(entry)
	if r.count--; len(entry.Key) > len(entry.short) {
		r.keyBytes -= Allocated(len(entry.Key))
	}
	// A probe stops at a free slot, so each key that was reached by way of this one moves up.
	mask, free := uint64(len(r.slots)-1), r.probe(entry.Key, maphash.String(recentSeed, entry.Key))
	for at := (free + 1) & mask; r.slots[at].entry != nil; at = (at + 1) & mask {
		if (at-r.slots[at].hash)&mask >= (at-free)&mask {
			r.slots[free], free = r.slots[at], at
		}
	}
	r.slots[free] = recentSlot[T]{}
}

// Oldest is the key that is due first. There must be one.
func (r *Recent[T]) Oldest() *Used[T] { return r.oldest }

// Due is when the oldest key can be forgotten, or value.Never.
func (r *Recent[T]) Due() value.Time {
	if r.oldest == nil {
		return value.Never
	}
	return r.dueOf(r.oldest)
}

func (r *Recent[T]) dueOf(entry *Used[T]) value.Time {
	return entry.Last + min(r.keep, value.Never-entry.Last)
}

// Deadlines visits each key with the time that it is due, and with emits unless that is never.
func (r *Recent[T]) Deadlines(emits bool, visit func(key string, at value.Time, emits bool)) {
	for entry := range r.All() {
		visit(entry.Key, r.dueOf(entry), emits && r.keep != value.Never)
	}
}

// All gives every key.
func (r *Recent[T]) All() iter.Seq[*Used[T]] {
	return func(yield func(*Used[T]) bool) {
		for entry := r.oldest; entry != nil && yield(entry); {
			entry = entry.newer
		}
	}
}

// Sort restores the order after keys were entered in any.
func (r *Recent[T]) Sort() {
	if r.keep == value.Never {
		return
	}
	all := slices.SortedStableFunc(r.All(), func(a, b *Used[T]) int { return cmp.Compare(a.Last, b.Last) })
	r.oldest, r.newest = nil, nil
	for _, entry := range all {
		r.link(entry)
	}
}

// Len counts the keys.
func (r *Recent[T]) Len() int { return r.count }

// OwnSize estimates the bytes in use, without what the states point to.
func (r *Recent[T]) OwnSize() int {
	return SliceBytes(r.slots) + r.count*ObjectBytes(r.oldest) + r.keyBytes
}

// Size estimates the bytes in use.
func (r *Recent[T]) Size(stateBytes func(*T) int) int {
	size := r.OwnSize()
	for entry := range r.All() {
		size += stateBytes(&entry.State)
	}
	return size
}

func (r *Recent[T]) link(entry *Used[T]) {
	if entry.older, entry.newer = r.newest, nil; r.newest == nil {
		r.oldest = entry
	} else {
		r.newest.newer = entry
	}
	r.newest = entry
}

func (r *Recent[T]) unlink(entry *Used[T]) {
	if entry.older == nil {
		r.oldest = entry.newer
	} else {
		entry.older.newer = entry.newer
	}
	if entry.newer == nil {
		r.newest = entry.older
	} else {
		entry.newer.older = entry.older
	}
}
