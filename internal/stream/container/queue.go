package container

// Queue is a first-in, first-out list.
type Queue[T any] struct {
	Items []T
	head  int
}

func (q *Queue[T]) Len() int { return len(q.Items) - q.head }

func (q *Queue[T]) All() []T { return q.Items[q.head:] }

func (q *Queue[T]) At(i int) *T { return &q.Items[q.head+i] }

func (q *Queue[T]) Push(item T) {
	if len(q.Items) == cap(q.Items) && q.head > 0 && q.head >= len(q.Items)/2 {
		n := copy(q.Items, q.All())
		clear(q.Items[n:])
		q.Items, q.head = q.Items[:n], 0
	}
	q.Items = append(q.Items, item)
}

func (q *Queue[T]) Pop() T {
	var zero T
	item := q.Items[q.head]
	q.Items[q.head] = zero
	q.head++
	return item
}
