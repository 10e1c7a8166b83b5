package stream

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// runningBuffer is an outputBuffer whose rows need no sorter, which would copy each of them twice. Running totals and
// a top N emit one whole time after another, and only those that the watermark has passed.
type runningBuffer struct {
	*outputBuffer
	kept value.Arena // the rows of a time that may go on in the next batch
}

// comesInOrderOfTime reports whether an output can use a runningBuffer. An operator that forgets keys cannot promise
// that order, since once it has spilled it forgets them apart from its rows.
func comesInOrderOfTime(op plan.Operator) bool {
	switch op := op.(type) {
	case *plan.Output, *plan.Project, *plan.Filter:
		return comesInOrderOfTime(op.Base().Sources[0])
	case *plan.Total:
		return op.Retain == 0
	case *plan.TopN:
		return op.Retain == 0 && !op.PerWindow
	default:
		return false
	}
}

func (b *runningBuffer) Push(rows *record.Batch) {
	if b.sorter.Items() > 0 { // from a checkpoint
		b.outputBuffer.Push(rows)
		return
	}
	last := rows.Orders[rows.Len()-1].Time
	for i := range rows.Orders {
		row, order := rows.Row(i), &rows.Orders[i]
		if order.Time == last {
			row = b.kept.CloneRow(row)
		}
		b.changes.add(b.output.op.Columns, row, order)
	}
}

func (b *runningBuffer) Advance(watermark value.Time) {
	b.outputBuffer.Advance(watermark)
	b.kept.Reset()
}
