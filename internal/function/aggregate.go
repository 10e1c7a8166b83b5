// Package function is the table of scalar and aggregate functions, with the operations and conversions
// that they share.
package function

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// AccumulatorID names one running state among Accumulators: one group's share of a slice, session or event.
type AccumulatorID = int32

// Aggregate is one aggregate call, with its constant arguments bound.
//
// Every aggregate is commutative and associative to the last bit: the result depends on which rows were
// added, never on their order or on how they were split between accumulators. Where order is part of the
// meaning (Collect, ties in TopOne) it comes from each row's RowOrder. That lets the engine fold events as
// they arrive, from any partition or instance, and still be repeatable.
type Aggregate interface {
	// Prepare checks one row's arguments and converts them in place. Nothing else can
	// reject a row, so a row enters all of its operator's aggregates or none.
	Prepare(args []value.Value) error
	// NewAccumulators makes an empty set of them.
	NewAccumulators() Accumulators
}

// Accumulators holds the states of one aggregate for many groups, side by side.
type Accumulators interface {
	// Grow adds empty accumulators until there are n.
	Grow(n int)
	// Clear empties an accumulator and frees what it held.
	Clear(c AccumulatorID)
	// Add folds in one row's prepared arguments, cloning whatever it keeps.
	Add(c AccumulatorID, args []value.Value, order *record.RowOrder)
	// Merge folds from into c and leaves from unchanged.
	Merge(c, from AccumulatorID)
	// Result is the aggregate of the rows in c. Later changes to the accumulator do not alter it.
	Result(c AccumulatorID) (value.Value, error)
	// Save writes an accumulator.
	Save(c AccumulatorID, e *value.Encoder)
	// Load reads an accumulator into c, which is empty.
	Load(c AccumulatorID, d *value.Decoder)
	// Size estimates their bytes in constant time.
	Size() int
}

// GrowingAccumulators are Accumulators whose state grows with their rows (COUNT DISTINCT, percentiles, Collect).
// Overlapping windows keep one running total of these and take expired rows out again.
type GrowingAccumulators interface {
	Accumulators
	// Remove takes out of c the rows of pane: the oldest of the rows that were added or merged into c.
	// Like Merge, it costs in proportion to pane, not to c.
	Remove(c, pane AccumulatorID)
}

// Detector is one partition's model for an anomaly function.
type Detector interface {
	// Observe forgets values from before oldest, scores x against the rest, and then learns it.
	Observe(x float64, at, oldest value.Time) value.Value
	Save(e *value.Encoder)
	Load(d *value.Decoder)
	// Size estimates the model's bytes.
	Size() int
}
