package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/plan/explain"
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
	names, shuffled, readers := map[string]bool{}, map[plan.Operator]bool{}, map[plan.Operator]int{}
	for _, op := range p.Operators {
		node := op.Base()
		_, isShuffle := op.(*plan.Shuffle)
		for _, source := range node.Sources {
			behind, earlier := shuffled[source]
			if readers[source]++; !earlier || behind != shuffled[node.Sources[0]] || behind && isShuffle {
				t.Fatalf("%s has a source that is later, or on the wrong side of the shuffle:\n%s", node.Name, explain.Plan(p))
			}
		}
		shuffled[op] = isShuffle || len(node.Sources) > 0 && shuffled[node.Sources[0]]
		if names[node.Name] || node.Width != width(op) {
			t.Fatalf("%s is named twice, or is not %d wide:\n%s", node.Name, node.Width, explain.Plan(p))
		}
		names[node.Name] = true
	}
	for _, op := range p.Operators {
		_, isShuffle := op.(*plan.Shuffle)
		if _, isOutput := op.(*plan.Output); isOutput != (readers[op] == 0) || isShuffle && readers[op] != 1 {
			t.Fatalf("%s has %d readers:\n%s", op.Base().Name, readers[op], explain.Plan(p))
		}
	}
}

func width(op plan.Operator) int {
	source := func(side int) int { return op.Base().Sources[side].Base().Width }
	joined := func(kind plan.JoinKind, right int) int {
		if kind == plan.LeftSemi {
			return source(0)
		}
		return source(0) + right
	}
	switch op := op.(type) {
	case *plan.Input:
		return len(op.Paths) + len(op.Metadata)
	case *plan.Project:
		return len(op.Columns)
	case *plan.Apply:
		return source(0) + 2
	case *plan.Window:
		return len(op.Keys) + len(op.Aggregates)
	case *plan.Total:
		return len(op.Keys) + len(op.Aggregates)
	case *plan.TopN:
		return source(0) + 1
	case *plan.UnboundedJoin:
		return joined(op.Kind, source(1))
	case *plan.Analytic:
		return source(0) + len(op.Calls)
	case *plan.Match:
		if op.Program.Classify {
			return len(op.Fields) + 1
		}
		return len(op.Fields)
	case *plan.Join:
		return joined(op.Kind, source(1))
	case *plan.ReferenceJoin:
		return joined(op.Kind, len(op.Paths))
	}
	return source(len(op.Base().Sources) - 1)
}

func operatorsOf[T plan.Operator](p *plan.Plan) (found []T) {
	for _, op := range p.Operators {
		if wanted, ok := op.(T); ok {
			found = append(found, wanted)
		}
	}
	return found
}

// outline lists the kinds of the operators.
func outline(p *plan.Plan) string {
	var kinds []string
	for _, op := range p.Operators {
		kinds = append(kinds, strings.TrimPrefix(fmt.Sprintf("%T", op), "*plan."))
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
