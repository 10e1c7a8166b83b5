package container

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"tidemark/internal/value"
)

// Recent holds a state for each key, in the order that the keys were last used.
type Recent[T any] struct {
	keep           value.Time
	byKey          map[string]*Used[T]
	oldest, newest *Used[T]
	keyBytes       int
}

// Used is one key's entry in a Recent.
type Used[T any] struct {
	Key          string
	Last         value.Time
	State        T
	older, newer *Used[T]
}

// NewRecent makes an empty one, whose keys are due so long after their last use, which may be value.Never.
func NewRecent[T any](keep value.Time) Recent[T] {
	return Recent[T]{keep: keep, byKey: map[string]*Used[T]{}}
}

// Enter finds a key, or adds a copy of it as used at the given time.
func (r *Recent[T]) Enter(key string, at value.Time) (entry *Used[T], added bool) {
	if entry = r.byKey[key]; entry != nil {
		return entry, false
	}
	entry = &Used[T]{Key: strings.Clone(key), Last: at}
	r.byKey[entry.Key], r.keyBytes = entry, r.keyBytes+Allocated(len(key))
	r.link(entry)
	return entry, true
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
	delete(r.byKey, entry.Key)
	r.keyBytes -= Allocated(len(entry.Key))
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
func (r *Recent[T]) Len() int { return len(r.byKey) }

// OwnSize estimates the bytes in use, without what the states point to.
func (r *Recent[T]) OwnSize() int {
	return MapBytes(r.byKey, 0) + len(r.byKey)*ObjectBytes(r.oldest) + r.keyBytes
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
