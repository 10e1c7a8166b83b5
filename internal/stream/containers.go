package stream

import "tidemark/internal/value"

// queue is a first-in, first-out list.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int    { return len(q.items) - q.head }
func (q *queue[T]) all() []T    { return q.items[q.head:] }
func (q *queue[T]) at(i int) *T { return &q.items[q.head+i] }

func (q *queue[T]) push(item T) {
	if len(q.items) == cap(q.items) && q.head > 0 && q.head >= len(q.items)/2 {
		n := copy(q.items, q.all())
		clear(q.items[n:])
		q.items, q.head = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

func (q *queue[T]) pop() T {
	var zero T
	item := q.items[q.head]
	q.items[q.head] = zero
	q.head++
	return item
}

// timers is a heap of items by time. container/heap would box every entry.
type timers[T any] struct {
	entries []timer[T]
	// before, if set, orders items with equal times.
	before func(a, b T) bool
}

type timer[T any] struct {
	at   value.Time
	item T
}

// next is the earliest time, or value.Never.
func (h *timers[T]) next() value.Time {
	if len(h.entries) == 0 {
		return value.Never
	}
	return h.entries[0].at
}

func (h *timers[T]) first() T { return h.entries[0].item }

func (h *timers[T]) less(a, b *timer[T]) bool {
	return a.at < b.at || a.at == b.at && h.before != nil && h.before(a.item, b.item)
}

func (h *timers[T]) add(at value.Time, item T) {
	entry := timer[T]{at, item}
	i := len(h.entries)
	h.entries = append(h.entries, entry)
	for ; i > 0 && h.less(&entry, &h.entries[(i-1)/2]); i = (i - 1) / 2 {
		h.entries[i] = h.entries[(i-1)/2]
	}
	h.entries[i] = entry
}

func (h *timers[T]) pop() T {
	item, last := h.first(), len(h.entries)-1
	h.entries[0], h.entries[last] = h.entries[last], timer[T]{}
	if h.entries = h.entries[:last]; last > 0 {
		h.postpone(h.entries[0].at)
	}
	return item
}

// postpone moves the first item to a later time.
func (h *timers[T]) postpone(at value.Time) {
	entries := h.entries
	entry := timer[T]{at, entries[0].item}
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
