// Package function is the table of scalar and aggregate functions, with the operators and conversions
// that they share.
package function

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Cell names one running state in a Cells pool: one group's share of a slice, session or event.
type Cell = int32

// Aggregate is one aggregate call, with its constant arguments bound.
//
// Every aggregate is commutative and associative to the last bit: the result depends on which rows were
// added, never on their order or on how they were split between cells. Where order is part of the
// meaning (Collect, ties in TopOne) it comes from the rows' places. That lets the engine fold events as
// they arrive, from any partition or instance, and still be repeatable.
type Aggregate interface {
	// Prepare checks one row's arguments and converts them in place. It is the only step that can
	// reject a row, so a row enters all of its step's aggregates or none.
	Prepare(args []value.Value) error
	// NewCells makes an empty pool.
	NewCells() Cells
}

// Cells holds the states of one aggregate for many groups, side by side.
type Cells interface {
	// Grow adds empty cells until there are n.
	Grow(n int)
	// Clear empties a cell and frees what it held.
	Clear(c Cell)
	// Add folds in one row's prepared arguments, cloning whatever it keeps.
	Add(c Cell, args []value.Value, order *record.RowOrder)
	// Merge folds from into c and leaves from unchanged.
	Merge(c, from Cell)
	// Result is the aggregate of the rows in c. Later changes to the cell do not alter it.
	Result(c Cell) (value.Value, error)
	// Save writes a cell.
	Save(c Cell, e *value.Encoder)
	// Load reads a cell into c, which is empty.
	Load(c Cell, d *value.Decoder)
	// Size estimates the pool's bytes in constant time.
	Size() int
}

// GrowingCells are Cells whose state grows with their rows (COUNT DISTINCT, percentiles, Collect).
// Overlapping windows keep one running total of these and take expired rows out again.
type GrowingCells interface {
	Cells
	// Remove takes out of c the rows of part: the oldest of the rows that were added or merged into c.
	// Like Merge, it costs in proportion to part, not to c.
	Remove(c, part Cell)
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
