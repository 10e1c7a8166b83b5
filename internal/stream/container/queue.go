// Package container has the queue and the timer heap that operators build their state from, and estimates of the memory
// that Go's objects, slices and maps take. Sizes include spare capacity, since that is memory in use too.
package container

// Queue is a first-in, first-out list.
type Queue[T any] struct {
	Items []T
	head  int
}

// Len counts the items.
func (q *Queue[T]) Len() int { return len(q.Items) - q.head }

// All views the items, oldest first, until the next Push.
func (q *Queue[T]) All() []T { return q.Items[q.head:] }

// At points to the ith oldest item.
func (q *Queue[T]) At(i int) *T { return &q.Items[q.head+i] }

// Push adds an item.
func (q *Queue[T]) Push(item T) {
	if len(q.Items) == cap(q.Items) && q.head > 0 && q.head >= len(q.Items)/2 {
		n := copy(q.Items, q.All())
		clear(q.Items[n:])
		q.Items, q.head = q.Items[:n], 0
	}
	q.Items = append(q.Items, item)
}

// Pop removes the oldest item.
func (q *Queue[T]) Pop() T {
	var zero T
	item := q.Items[q.head]
	q.Items[q.head] = zero
	q.head++
	return item
}

// Empty removes every item, and keeps the memory.
func (q *Queue[T]) Empty() {
	clear(q.Items)
	q.Items, q.head = q.Items[:0], 0
}
