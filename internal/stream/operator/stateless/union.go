package stateless

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// unionBranch is one source of a union.
type unionBranch struct {
	*operator.Collector
	side  int
	marks operator.Watermarks // shared by the branches
}

// BuildUnion builds a UNION, whose watermark is the lowest of its sources'.
func BuildUnion(op *plan.Union, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	inputs, marks := make([]operator.Input, len(op.Sources)), operator.NewWatermarks(len(op.Sources))
	for side := range inputs {
		inputs[side] = &unionBranch{out, side, marks}
	}
	return inputs, nil
}

func (u *unionBranch) Push(rows *record.Batch) {
	for i, order := range rows.Orders {
		// One event may come down several branches.
		order.Branch = order.Branch*uint64(len(u.marks)) + uint64(u.side)
		u.Rows.Append(rows.Row(i), order)
	}
	u.Flush()
}

func (u *unionBranch) Advance(watermark value.Time) {
	u.Collector.Advance(u.marks.Raise(u.side, watermark))
}

func (*unionBranch) Stateless() {}
