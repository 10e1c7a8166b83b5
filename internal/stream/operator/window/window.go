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
		return []operator.Input{window}, window
	default:
		window := newHopping(op, out)
		return []operator.Input{window}, window
	}
}
