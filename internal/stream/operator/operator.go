// Package operator defines what the engine and its operators know of each other, and holds what operators share.
//
// An operator takes rows through an [Input] for each of its sources, and emits rows to its [Collector]. Rows come in
// batches, in no particular order, and are followed by a watermark: a promise that no later row has a time below it.
// Having done the work that the watermark allows, the operator passes it on with Collector.Advance.
//
//	source --Push, Advance--> Input [operator] Collector --Push, Advance--> the next Inputs
//
// There are three ways to write one:
//
//   - With no state, embed the Collector and write Push (package stateless).
//   - If rows can be folded in any order, also write Advance and [Stateful] (package window).
//   - If rows must come in time order, write [Sequential], and [InOrder] puts a [Sorter] in front (package deduplicate,
//     the shortest example).
//
// With [Additive] or [Divisible] as well, its state can spill to disk.
//
// Export a [Builder] from the new package, and list it in builders.go of package stream. An operator never sees the
// engine, only the [Context] on its Collector. It does no I/O and reads no clock, one goroutine calls it, and its rows
// must not depend on how its input was cut into batches.
package operator

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Builder makes a running copy of one of the plan's operators, which emits its rows to out. It returns an Input for
// each of the operator's sources, and its state, or nil if it keeps none.
type Builder[T plan.Operator] func(op T, out *Collector) ([]Input, Stateful)

// Input is where an operator takes the rows of one of its sources.
type Input interface {
	// Push takes rows, in no particular order. It must neither change nor keep them.
	Push(rows *record.Batch)
	// Advance promises that no later row has a time below watermark.
	Advance(watermark value.Time)
}

// Stateful is an operator that keeps state.
type Stateful interface {
	// Due is the time that the watermark must pass before the operator has anything to do, or value.Never.
	Due() value.Time
	// Size walks the state to estimate its bytes.
	Size() int
	// Items counts the keys, groups and rows in the state, without walking it.
	Items() int
	// Save writes the state, each key's share into that key's segment.
	Save(state.Writer)
	// Load adds stored state to what the operator holds.
	Load(state.Reader)
}

// Sequential is a stateful operator that needs its rows in order. InOrder gives it its Inputs.
type Sequential interface {
	Stateful
	// Take handles the next row. It may keep the row, which also keeps the rows sorted with it in memory.
	Take(side int, row []value.Value, order *record.RowOrder)
	// Expire does whatever falls due before now. It is called with a row's time before Take.
	Expire(now value.Time)
}

// The interfaces below are optional. The engine asks for them instead of knowing the kinds of operator.

// Stateless is an Input that passes rows on and keeps none, so a dry run may push rows through it.
type Stateless interface {
	Input
	collecting
	Stateless()
}

// collecting is anything that embeds a Collector.
type collecting interface{ collector() *Collector }

// Folding is an Input that keeps less than the whole of a row.
type Folding interface {
	// KeptBytes is the most that the row would add to the state.
	KeptBytes(row []value.Value, order *record.RowOrder) int
}

// Sorting is an Input that may hold rows until the watermark has passed them.
type Sorting interface{ Sorts() bool }

// Keyed is an operator whose state is kept by key.
type Keyed interface {
	// RowKeys returns the readers of its keys, always in the same order.
	RowKeys() []*Key
}

// Unbounded is an operator that may hold state that no watermark will ever end.
type Unbounded interface {
	// RemembersForEver is asked when nothing is due. If it reports false, the engine may discard the operator.
	RemembersForEver() bool
}

// Provisional is an operator that can show results that are not final yet.
type Provisional interface {
	// EmitProvisional emits the running value of each group that has changed since the last call.
	EmitProvisional()
}
