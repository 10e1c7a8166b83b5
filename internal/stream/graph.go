package stream

import (
	"fmt"
	"slices"

	"tidemark/internal/plan"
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
	step  plan.Step
	index int // in the plan's steps
}

func newGraph(e *Engine) *graph {
	g := &graph{}
	outlets := map[plan.Step]*outlet{}
	for index, step := range e.config.Plan.Steps {
		if !e.runs(step) {
			continue
		}
		out := &outlet{engine: e, stats: &e.stats.Steps[index], rows: value.Batch{Width: step.Base().Width}}
		outlets[step] = out
		e.sampleKeys(step, out)
		ports, state := g.build(step, out)
		for side, in := range ports {
			source := outlets[step.Base().Sources[side]]
			source.targets = append(source.targets, in)
		}
		if state != nil {
			g.holders = append(g.holders, heldStep{state, step, index})
		}
		e.draft.adopt(e, step, ports, state)
	}
	if e.config.Role != Receiver {
		for _, step := range e.config.Plan.Inputs {
			g.entries = append(g.entries, outlets[step])
		}
	}
	return g
}

// build makes a step's operator. It gives a port for each source, and the operator's state if it has any.
func (g *graph) build(step plan.Step, out *outlet) ([]port, holder) {
	e := out.engine
	switch step := step.(type) {
	case *plan.Input:
		return nil, nil
	case *plan.Filter:
		return []port{&filter{out, step}}, nil
	case *plan.Project:
		return []port{&project{outlet: out, step: step}}, nil
	case *plan.Apply:
		return []port{newApply(step, out)}, nil
	case *plan.Union:
		return newUnion(out, len(step.Sources)), nil
	case *plan.ReferenceJoin:
		return []port{&referenceJoin{matcher: newMatcher(&step.Matching, out), step: step}}, nil
	case *plan.Window:
		return buildWindow(step, out)
	case *plan.Deduplicate:
		return inOrder(step, out, newDeduplicate(step, out))
	case *plan.Analytic:
		return inOrder(step, out, newAnalytic(step, out))
	case *plan.Match:
		return inOrder(step, out, newRecognizer(step, out))
	case *plan.Join:
		return inOrder(step, out, newJoin(step, out))
	case *plan.Shuffle:
		if e.inbox != nil {
			e.inbox.shuffles[e.shuffleNumber(step)] = out
			return nil, nil
		}
		return []port{e.outbox.attach(step, out)}, nil
	case *plan.Output:
		gate := newGate(e.outputs[slices.Index(e.config.Plan.Outputs, step)], out)
		g.gates = append(g.gates, gate)
		return []port{gate}, nil
	default:
		panic(fmt.Sprintf("stream: no operator for %T", step))
	}
}

func buildWindow(step *plan.Window, out *outlet) ([]port, holder) {
	switch step.Kind {
	case plan.Sliding:
		return inOrder(step, out, newSliding(step, out))
	case plan.Session:
		window := newSession(step, out)
		return []port{window}, window
	default:
		window := newHopping(step, out)
		return []port{window}, window
	}
}

// runs reports whether a step is on this engine's side of the shuffle. The shuffle itself is on both.
func (e *Engine) runs(step plan.Step) bool {
	_, isShuffle := step.(*plan.Shuffle)
	return e.config.Role == Entire || isShuffle || follows(step, func(s plan.Step) bool {
		_, found := s.(*plan.Shuffle)
		return found
	}) == (e.config.Role == Receiver)
}

// follows reports whether step, or any step that feeds it, passes the test.
func follows(step plan.Step, test func(plan.Step) bool) bool {
	seen := map[plan.Step]bool{}
	var visit func(plan.Step) bool
	visit = func(step plan.Step) bool {
		if seen[step] {
			return false
		}
		seen[step] = true
		return test(step) || slices.ContainsFunc(step.Base().Sources, visit)
	}
	return visit(step)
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
