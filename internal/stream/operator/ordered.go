package operator

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// ordered puts a sorter in front of a Sequential operator.
type ordered struct {
	out    *Collector
	inner  Sequential
	sorter Sorter
	marks  Watermarks
	// wholeTimes says that no watermark may pass between two rows with one time.
	wholeTimes bool
}

type orderedInput struct {
	*ordered
	side int
}

// InOrder puts a Sorter in front of an operator, and returns what a Builder must.
func InOrder(op plan.Operator, out *Collector, inner Sequential) ([]Input, Stateful) {
	sources := len(op.Base().Sources)
	o := &ordered{out: out, inner: inner, sorter: NewSorter(out.Context, op), marks: NewWatermarks(sources)}
	inputs := make([]Input, sources)
	for side := range inputs {
		inputs[side] = orderedInput{o, side}
	}
	return inputs, o
}

func (p orderedInput) Push(rows *record.Batch) { p.sorter.Add(p.side, rows) }

func (p orderedInput) Advance(watermark value.Time) {
	watermark = p.marks.Raise(p.side, watermark)
	taken, emitted, previous := 0, p.out.Stats.Rows, value.Beginning
	p.sorter.Release(watermark, func(side int, row []value.Value, order *record.RowOrder) {
		p.inner.Expire(order.Time)
		// On a long release, later operators drain as we go instead of holding all of it.
		if taken++; (taken >= runRows || p.out.Stats.Rows-emitted >= runRows) && (!p.wholeTimes || order.Time > previous) {
			p.pass(order.Time)
			taken, emitted = 0, p.out.Stats.Rows
		}
		previous = order.Time
		p.inner.Take(side, row, order)
	})
	p.inner.Expire(watermark)
	p.pass(watermark)
}

func (o *ordered) Due() value.Time { return min(o.sorter.Due(), o.inner.Due()) }

// Save puts the rows that wait for the watermark in the first segment: their keys have not been read yet.
func (o *ordered) Save(w state.Writer) {
	o.sorter.Save(w[0])
	for _, e := range w[1:] {
		e.Len(0)
	}
	o.inner.Save(w)
}

func (o *ordered) Load(r state.Reader) {
	for _, d := range r {
		o.sorter.Load(d)
	}
	o.inner.Load(r)
}

func (o *ordered) Size() int { return o.sorter.Size() + o.inner.Size() }

func (o *ordered) Items() int { return o.sorter.Items() + o.inner.Items() }

// Watermarks holds one watermark for each source of an operator.
type Watermarks []value.Time

// NewWatermarks starts each source at the beginning of time.
func NewWatermarks(sources int) Watermarks {
	return slices.Repeat(Watermarks{value.Beginning}, sources)
}

// Raise sets one source's watermark and gives the lowest of all.
func (w Watermarks) Raise(side int, watermark value.Time) value.Time {
	w[side] = watermark
	return slices.Min(w)
}

func (o *ordered) RowKeys() []*Key {
	if keyed, ok := o.inner.(Keyed); ok {
		return keyed.RowKeys()
	}
	return nil
}

func (o *ordered) RemembersForEver() bool {
	unbounded, ok := o.inner.(Unbounded)
	return ok && unbounded.RemembersForEver()
}

func (orderedInput) Sorts() bool { return true }
