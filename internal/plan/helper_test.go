package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/function"
	"tidemark/internal/plan"
)

// jobOptions has two plain streams, two that are keyed by k, one that is deduplicated, and reference data.
func jobOptions() plan.Options {
	return plan.Options{
		Broker: true, References: []string{"ref"}, Scripts: []function.Script{{Name: "f", Source: "function main(x) { return x }"}},
		Inputs: []plan.InputOptions{
			{Name: "i"}, {Name: "j"}, {Name: "keyed", PartitionKey: "k"}, {Name: "keyed2", PartitionKey: "K"},
			{Name: "once", PartitionKey: "k", DeduplicateBy: []string{"e.id"}, DeduplicateWithin: 600_000_000},
		},
	}
}

// build plans a query, and checks what the engine takes for granted in every plan.
func build(t testing.TB, query string, options plan.Options) *plan.Plan {
	t.Helper()
	p, err := plan.Build(query, options)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	checkGraph(t, p)
	return p
}

func checkGraph(t testing.TB, p *plan.Plan) {
	t.Helper()
	names, shuffled, readers := map[string]bool{}, map[plan.Step]bool{}, map[plan.Step]int{}
	for _, step := range p.Steps {
		node := step.Base()
		_, isShuffle := step.(*plan.Shuffle)
		for _, source := range node.Sources {
			behind, earlier := shuffled[source]
			if readers[source]++; !earlier || behind != shuffled[node.Sources[0]] || behind && isShuffle {
				t.Fatalf("%s has a source that is later, or on the wrong side of the shuffle:\n%s", node.Name, p.Describe())
			}
		}
		shuffled[step] = isShuffle || len(node.Sources) > 0 && shuffled[node.Sources[0]]
		if names[node.Name] || node.Width != width(step) {
			t.Fatalf("%s is named twice, or is not %d wide:\n%s", node.Name, node.Width, p.Describe())
		}
		names[node.Name] = true
	}
	for _, step := range p.Steps {
		_, isShuffle := step.(*plan.Shuffle)
		if _, isOutput := step.(*plan.Output); isOutput != (readers[step] == 0) || isShuffle && readers[step] != 1 {
			t.Fatalf("%s has %d readers:\n%s", step.Base().Name, readers[step], p.Describe())
		}
	}
}

func width(step plan.Step) int {
	source := func(side int) int { return step.Base().Sources[side].Base().Width }
	joined := func(kind plan.JoinKind, right int) int {
		if kind == plan.LeftSemi {
			return source(0)
		}
		return source(0) + right
	}
	switch step := step.(type) {
	case *plan.Input:
		return len(step.Paths) + len(step.Metadata)
	case *plan.Project:
		return len(step.Columns)
	case *plan.Apply:
		return source(0) + 2
	case *plan.Window:
		return len(step.Keys) + len(step.Aggregates)
	case *plan.Analytic:
		return source(0) + len(step.Calls)
	case *plan.Match:
		if step.Program.Classify {
			return len(step.Fields) + 1
		}
		return len(step.Fields)
	case *plan.Join:
		return joined(step.Kind, source(1))
	case *plan.ReferenceJoin:
		return joined(step.Kind, len(step.Paths))
	}
	return source(len(step.Base().Sources) - 1)
}

func stepsOf[T plan.Step](p *plan.Plan) (steps []T) {
	for _, step := range p.Steps {
		if wanted, ok := step.(T); ok {
			steps = append(steps, wanted)
		}
	}
	return steps
}

// outline lists the kinds of the steps.
func outline(p *plan.Plan) string {
	var kinds []string
	for _, step := range p.Steps {
		kinds = append(kinds, strings.TrimPrefix(fmt.Sprintf("%T", step), "*plan."))
	}
	return strings.Join(kinds, " ")
}

func texts(list []plan.Expr) string {
	var all []string
	for _, e := range list {
		all = append(all, e.Text)
	}
	return strings.Join(all, ",")
}
