// Package window groups rows by key and time, and emits one row for each group when the watermark passes a window's end.
//
// Windows keep accumulators, not rows. Tumbling, hopping and snapshot windows (hopping.go) cut time into slices in which
// no window starts or ends, so a row updates one slice however many windows cover it. With a size of 30s and a hop of 10s:
//
//	slices   |--a--|--b--|--c--|--d--|
//	windows  |----a+b+c--------|
//	               |----b+c+d--------|
//
// Sessions (session.go) fold rows into bursts, which are chained when the watermark passes. Both take rows in any
// order, and close windows in their Advance. A sliding window (sliding.go) emits a row whenever an event enters or
// leaves it, so it takes its rows in order and does that in Expire.
//
// Where late events revise, a reviser (revise.go) stands in front of a tumbling, hopping or session window.
package window

import (
	"tidemark/internal/plan"
	"tidemark/internal/stream/operator"
)

// Build builds a window of any kind.
func Build(op *plan.Window, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	switch op.Kind {
	case plan.Sliding:
		return operator.InOrder(op, out, newSliding(op, out))
	case plan.Session:
		window := newSession(op, out)
		if op.Revising().Within > 0 {
			r := newReviser(window.keeping(), &window.grouping)
			return []operator.Input{r}, r
		}
		return []operator.Input{window}, window
	default:
		window := newHopping(op, out)
		if op.Revising().Within > 0 {
			kept := newRevisedHopping(window)
			r := hoppingReviser{newReviser(kept, &window.grouping), kept}
			return []operator.Input{r}, r
		}
		return []operator.Input{window}, window
	}
}
