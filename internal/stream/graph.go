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
	entries  []*operator.Collector // one for each input, but none in a Receiver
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
		if !e.runs(op) {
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
	if e.config.Role != Receiver {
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

// runs reports whether an operator is on this engine's side of the shuffle. The shuffle itself is on both.
func (e *Engine) runs(op plan.Operator) bool {
	_, isShuffle := op.(*plan.Shuffle)
	return e.config.Role == Entire || isShuffle || follows(op, func(s plan.Operator) bool {
		_, found := s.(*plan.Shuffle)
		return found
	}) == (e.config.Role == Receiver)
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
