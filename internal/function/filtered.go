package function

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Filtered is an aggregate with FILTER (WHERE ...). It takes one more argument, the last: whether the row counts.
type Filtered struct{ Aggregate }

// Prepare leaves alone a row that does not count, so that its values cannot reject it.
func (f Filtered) Prepare(args []value.Value) error {
	if last := len(args) - 1; args[last].Bit() {
		return f.Aggregate.Prepare(args[:last])
	}
	return nil
}

// NewAccumulators makes those of the aggregate, behind the filter.
func (f Filtered) NewAccumulators() Accumulators {
	inner := f.Aggregate.NewAccumulators()
	if growing, ok := inner.(GrowingAccumulators); ok {
		return &filteredGrowingAccumulators{filteredAccumulators{inner}, growing}
	}
	return &filteredAccumulators{inner}
}

type filteredAccumulators struct{ Accumulators }

func (p *filteredAccumulators) Add(c AccumulatorID, args []value.Value, order *record.RowOrder) {
	if last := len(args) - 1; args[last].Bit() {
		p.Accumulators.Add(c, args[:last], order)
	}
}

type filteredGrowingAccumulators struct {
	filteredAccumulators
	growing GrowingAccumulators
}

func (p *filteredGrowingAccumulators) Remove(c, pane AccumulatorID) { p.growing.Remove(c, pane) }
