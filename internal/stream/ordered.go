package stream

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// sequential is an operator that needs its rows in order.
type sequential interface {
	holder
	// take handles the next row. It may keep the row, at the price of keeping its neighbours in memory.
	take(side int, row []value.Value, order *record.RowOrder)
	// expire does whatever falls due before now. It is called with a row's time before take.
	expire(now value.Time)
}

// ordered puts a sorter in front of a sequential operator.
type ordered struct {
	out      *outlet
	operator sequential
	sorter   sorter
	marks    watermarks
}

type orderedPort struct {
	*ordered
	side int
}

func inOrder(op plan.Operator, out *outlet, operator sequential) ([]port, holder) {
	sources := len(op.Base().Sources)
	o := &ordered{out: out, operator: operator, sorter: newSorter(out.engine, op), marks: newWatermarks(sources)}
	ports := make([]port, sources)
	for side := range ports {
		ports[side] = orderedPort{o, side}
	}
	return ports, o
}

func (p orderedPort) push(rows *record.Batch) { p.sorter.add(p.side, rows) }

func (p orderedPort) advance(watermark value.Time) {
	watermark = p.marks.raise(p.side, watermark)
	taken, given := 0, p.out.stats.Rows
	p.sorter.release(watermark, func(side int, row []value.Value, order *record.RowOrder) {
		p.operator.expire(order.Time)
		// On a long release, later steps drain as we go instead of holding all of it.
		if taken++; taken%intakeRows == 0 || p.out.stats.Rows-given >= intakeRows {
			p.out.advance(order.Time)
			given = p.out.stats.Rows
		}
		p.operator.take(side, row, order)
	})
	p.operator.expire(watermark)
	p.out.advance(watermark)
}

func (o *ordered) due() value.Time { return min(o.sorter.due(), o.operator.due()) }

// save puts the rows that wait for the watermark in the first segment: their keys have not been read yet.
func (o *ordered) save(w state.Writer) {
	o.sorter.save(w[0])
	for _, e := range w[1:] {
		e.Len(0)
	}
	o.operator.save(w)
}

func (o *ordered) load(r state.Reader) {
	for _, d := range r {
		o.sorter.load(d)
	}
	o.operator.load(r)
}
