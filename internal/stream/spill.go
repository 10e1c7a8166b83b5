package stream

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/stream/state"
)

// Spill lets an engine keep on disk the state that does not fit in memory; see package operator/spill.
type Spill interface {
	state.Disk
	// Limit hears how many bytes of state are in memory that could be on disk, and says how many may be.
	Limit(held int) int
}

// DiskError is what any call that feeds, saves or loads an engine panics with if its disk fails it.
type DiskError = operator.DiskError

// newBudget gives nil if nothing can spill. Under TIMESTAMP BY ... OVER each operator holds only one key, and
// whole keys are packed (packed.go) and spilled (spilled_keys.go) under a budget of their own.
func (e *Engine) newBudget() *operator.Budget {
	if e.config.Spill == nil || len(e.config.Plan.Inputs[0].Over) > 0 {
		return nil
	}
	return &operator.Budget{Disk: e.config.Spill, Limit: e.config.Spill.Limit}
}

// SpilledBytes is how much of the state is on disk.
func (e *Engine) SpilledBytes() int {
	budget := e.context.Budget
	if e.substreams != nil {
		budget = e.substreams.packer.budget
	}
	if budget == nil {
		return 0
	}
	return budget.OnDisk()
}

// buildSpilling builds an operator so that it spills, if it can.
func (g *graph) buildSpilling(e *Engine, build operator.Builder[plan.Operator], op plan.Operator, out *operator.Collector) (inputs []operator.Input, stateful operator.Stateful) {
	if e.context.Budget == nil {
		return build(op, out)
	}
	var spiller spill.Spiller
	if window, ok := op.(*plan.Window); ok {
		inputs, stateful, spiller = spill.BuildWindow(build, window, out, slices.ContainsFunc(e.outputs, func(o *output) bool {
			shown, _ := provisionalPath(o.op)
			return o.provisional != nil && shown == window
		}))
	} else {
		inputs, stateful, spiller = spill.Build(build, op, out)
	}
	if g.spillers == nil {
		g.spillers = map[plan.Operator]spill.Spiller{}
	}
	g.spillers[op] = spiller
	return inputs, stateful
}

// spilledSegments gives the state of an operator that its Save will leave out.
func (g *graph) spilledSegments(op plan.Operator) []state.Segment {
	if spiller := g.spillers[op]; spiller != nil {
		return spiller.Segments()
	}
	return nil
}

// recall brings spilled operators back to memory.
func (g *graph) recall() {
	for _, spiller := range g.spillers {
		if spiller != nil {
			spiller.Recall()
		}
	}
}

// CanSpill reports whether the operator at an index of the plan would spill, given a disk.
func (e *Engine) CanSpill(index int) bool {
	op := e.config.Plan.Operators[index]
	if joining, ok := op.(*plan.ReferenceJoin); ok && joining.State == nil {
		return e.config.Spill != nil && joining.Lookup != nil // a table spills by itself
	}
	_, isOutput := op.(*plan.Output)
	return e.config.Spill != nil && (isOutput || e.substreams != nil || e.graph.spillers[op] != nil)
}
