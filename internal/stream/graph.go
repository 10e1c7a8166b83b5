package stream

import (
	"fmt"
	"reflect"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/spill"
	"tidemark/internal/value"
)

// graph is one running copy of a plan's operators.
type graph struct {
	entries  []*operator.Collector // one for each input, but none in a Receiver or a Gatherer
	stateful []statefulOperator
	buffers  []*outputBuffer
	spillers map[plan.Operator]spill.Spiller
	touched  bool // under OVER, its key has had an event since the last advance
}

type statefulOperator struct {
	operator.Stateful
	op    plan.Operator
	index int // in the plan's operators
}

func newGraph(e *Engine) *graph {
	g := &graph{}
	collectors := map[plan.Operator]*operator.Collector{}
	for index, op := range e.config.Plan.Operators {
		if !e.Runs(op) {
			continue
		}
		out := operator.NewCollector(&e.context, &e.stats.Operators[index], op.Base().Width)
		collectors[op] = out
		e.sampleKeys(op, out)
		inputs, state := g.build(e, op, out)
		for side, in := range inputs {
			if e.config.Rebuild == nil || e.config.Rebuild.Fed[index] {
				collectors[op.Base().Sources[side]].Connect(in)
			}
		}
		if state != nil {
			g.stateful = append(g.stateful, statefulOperator{state, op, index})
		}
		e.adoptProvisional(op, inputs, state)
	}
	if e.shuffleReader == nil {
		for _, op := range e.config.Plan.Inputs {
			g.entries = append(g.entries, collectors[op])
		}
	}
	return g
}

// build makes one operator. The ends of the graph are the engine's own; all else comes from the table of builders.
func (g *graph) build(e *Engine, op plan.Operator, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	switch op := op.(type) {
	case *plan.Input:
		return nil, nil
	case *plan.Shuffle:
		if e.shuffleReader != nil {
			e.shuffleReader.Attach(op, out)
			return nil, nil
		}
		return []operator.Input{e.shuffleWriter.Attach(op, out)}, nil
	case *plan.Gather:
		if e.gatherWriter != nil {
			return e.gatherWriter.Build(op, out)
		}
		e.shuffleReader.Attach(op, out)
		return nil, nil
	case *plan.Output:
		buffer := newOutputBuffer(e.outputs[slices.Index(e.config.Plan.Outputs, op)], out)
		if g.buffers = append(g.buffers, buffer); e.config.Rebuild != nil {
			return []operator.Input{newRebuildBuffer(buffer)}, nil
		}
		if buffer.output.final == nil && comesInOrderOfTime(op) {
			return []operator.Input{&runningBuffer{outputBuffer: buffer}}, nil
		}
		return []operator.Input{buffer}, nil
	}
	build := builders[reflect.TypeOf(op)]
	if build == nil {
		panic(fmt.Sprintf("stream: no operator for %T", op))
	}
	return g.buildSpilling(e, build, op, out)
}

// Runs reports whether an operator is in this engine's part of the plan. A shuffle or a gather is in the parts on both its sides.
func (e *Engine) Runs(op plan.Operator) bool {
	if e.config.Role == Entire {
		return true
	}
	return roleOf(op) == e.config.Role || len(op.Base().Sources) > 0 && roleOf(op.Base().Sources[0]) == e.config.Role
}

// roleOf is the role that has the rows which an operator of a Repartitioned plan gives.
func roleOf(op plan.Operator) Role {
	switch {
	case follows(op, is[*plan.Gather]):
		return Gatherer
	case follows(op, is[*plan.Shuffle]):
		return Receiver
	default:
		return Sender
	}
}

func is[T plan.Operator](op plan.Operator) bool {
	_, ok := op.(T)
	return ok
}

// stores reports whether an operator keeps state in this engine.
func (e *Engine) stores(op plan.Operator) bool {
	return op.Base().State != nil && e.Runs(op) && !is[*plan.Shuffle](op) && (!is[*plan.Gather](op) || e.config.Role == Receiver)
}

// follows reports whether op, or any operator that feeds it, passes the test.
func follows(op plan.Operator, test func(plan.Operator) bool) bool {
	seen := map[plan.Operator]bool{}
	var visit func(plan.Operator) bool
	visit = func(op plan.Operator) bool {
		if seen[op] {
			return false
		}
		seen[op] = true
		return test(op) || slices.ContainsFunc(op.Base().Sources, visit)
	}
	return visit(op)
}

func (g *graph) due() value.Time {
	due := value.Never
	for _, held := range g.stateful {
		due = min(due, held.Due())
	}
	for _, buffer := range g.buffers {
		due = min(due, buffer.sorter.Due())
	}
	return due
}
