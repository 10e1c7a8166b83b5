package container

import (
	"cmp"
	"slices"

	"tidemark/internal/value"
)

// Timers is a heap of items by time. container/heap would box every entry.
type Timers[T any] struct {
	Entries []Timer[T]
	// Before, if set, orders items with equal times.
	Before func(a, b T) bool
}

// Timer is an item with a time.
type Timer[T any] struct {
	At   value.Time
	Item T
}

// Next is the earliest time, or value.Never.
func (h *Timers[T]) Next() value.Time {
	if len(h.Entries) == 0 {
		return value.Never
	}
	return h.Entries[0].At
}

// First is the earliest item. There must be one.
func (h *Timers[T]) First() T { return h.Entries[0].Item }

func (h *Timers[T]) less(a, b *Timer[T]) bool {
	return a.At < b.At || a.At == b.At && h.Before != nil && h.Before(a.Item, b.Item)
}

// Add adds an item.
func (h *Timers[T]) Add(at value.Time, item T) {
	entry := Timer[T]{at, item}
	i := len(h.Entries)
	h.Entries = append(h.Entries, entry)
	for ; i > 0 && h.less(&entry, &h.Entries[(i-1)/2]); i = (i - 1) / 2 {
		h.Entries[i] = h.Entries[(i-1)/2]
	}
	h.Entries[i] = entry
}

// Pop removes the earliest item.
func (h *Timers[T]) Pop() T {
	item, last := h.First(), len(h.Entries)-1
	h.Entries[0], h.Entries[last] = h.Entries[last], Timer[T]{}
	if h.Entries = h.Entries[:last]; last > 0 {
		h.Postpone(h.Entries[0].At)
	}
	return item
}

// Postpone moves the first item to a later time.
func (h *Timers[T]) Postpone(at value.Time) {
	entries := h.Entries
	entry := Timer[T]{at, entries[0].Item}
	i := 0
	for child := 1; child < len(entries); i, child = child, 2*child+1 {
		if child+1 < len(entries) && h.less(&entries[child+1], &entries[child]) {
			child++
		}
		if !h.less(&entries[child], &entry) {
			break
		}
		entries[i] = entries[child]
	}
	entries[i] = entry
}

// SortByTime sorts items, and keeps the order of those with equal times.
func SortByTime[T any](items []Timer[T]) {
	slices.SortStableFunc(items, func(a, b Timer[T]) int { return cmp.Compare(a.At, b.At) })
}
