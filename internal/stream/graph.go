package stream

import (
	"fmt"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// graph is one running copy of a plan's steps.
type graph struct {
	entries []*outlet // one for each input, but none in a Receiver
	holders []heldStep
	gates   []*gate
}

type heldStep struct {
	holder
	op    plan.Operator
	index int // in the plan's steps
}

func newGraph(e *Engine) *graph {
	g := &graph{}
	outlets := map[plan.Operator]*outlet{}
	for index, op := range e.config.Plan.Operators {
		if !e.runs(op) {
			continue
		}
		out := &outlet{engine: e, stats: &e.stats.Operators[index], rows: record.Batch{Width: op.Base().Width}}
		outlets[op] = out
		e.sampleKeys(op, out)
		ports, state := g.build(op, out)
		for side, in := range ports {
			source := outlets[op.Base().Sources[side]]
			source.targets = append(source.targets, in)
		}
		if state != nil {
			g.holders = append(g.holders, heldStep{state, op, index})
		}
		e.draft.adopt(e, op, ports, state)
	}
	if e.config.Role != Receiver {
		for _, op := range e.config.Plan.Inputs {
			g.entries = append(g.entries, outlets[op])
		}
	}
	return g
}

// build makes a step's operator. It gives a port for each source, and the operator's state if it has any.
func (g *graph) build(op plan.Operator, out *outlet) ([]port, holder) {
	e := out.engine
	switch op := op.(type) {
	case *plan.Input:
		return nil, nil
	case *plan.Filter:
		return []port{&filter{out, op}}, nil
	case *plan.Project:
		return []port{&project{outlet: out, op: op}}, nil
	case *plan.Apply:
		return []port{newApply(op, out)}, nil
	case *plan.Union:
		return newUnion(out, len(op.Sources)), nil
	case *plan.ReferenceJoin:
		return []port{&referenceJoin{matcher: newMatcher(&op.Matching, out), op: op}}, nil
	case *plan.Window:
		return buildWindow(op, out)
	case *plan.Deduplicate:
		return inOrder(op, out, newDeduplicate(op, out))
	case *plan.Analytic:
		return inOrder(op, out, newAnalytic(op, out))
	case *plan.Match:
		return inOrder(op, out, newRecognizer(op, out))
	case *plan.Join:
		return inOrder(op, out, newJoin(op, out))
	case *plan.Shuffle:
		if e.inbox != nil {
			e.inbox.shuffles[e.shuffleNumber(op)] = out
			return nil, nil
		}
		return []port{e.outbox.attach(op, out)}, nil
	case *plan.Output:
		gate := newGate(e.outputs[slices.Index(e.config.Plan.Outputs, op)], out)
		g.gates = append(g.gates, gate)
		return []port{gate}, nil
	default:
		panic(fmt.Sprintf("stream: no operator for %T", op))
	}
}

func buildWindow(op *plan.Window, out *outlet) ([]port, holder) {
	switch op.Kind {
	case plan.Sliding:
		return inOrder(op, out, newSliding(op, out))
	case plan.Session:
		window := newSession(op, out)
		return []port{window}, window
	default:
		window := newHopping(op, out)
		return []port{window}, window
	}
}

// runs reports whether a step is on this engine's side of the shuffle. The shuffle itself is on both.
func (e *Engine) runs(op plan.Operator) bool {
	_, isShuffle := op.(*plan.Shuffle)
	return e.config.Role == Entire || isShuffle || follows(op, func(s plan.Operator) bool {
		_, found := s.(*plan.Shuffle)
		return found
	}) == (e.config.Role == Receiver)
}

// follows reports whether step, or any step that feeds it, passes the test.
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
	for _, step := range g.holders {
		due = min(due, step.due())
	}
	for _, gate := range g.gates {
		due = min(due, gate.sorter.due())
	}
	return due
}
