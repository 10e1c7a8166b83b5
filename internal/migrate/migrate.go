// Package migrate opens state that was stored in format 1, which the first release wrote.
//
// Format 1 has no IDs. A task's checkpoint is one run of bytes, with the operators' states one after another,
// and the run's metadata holds sentences that describe the query. Both the order of the operators and whether a
// job fits the state follow from those sentences, so this package keeps them exactly as that release spelled
// them. They depend on how the planner lays out columns and on its Text fields; the stored data of
// internal/task and integration/upgrade fails if either drifts. Journal entries need no change.
package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// Metadata describes a run as format 1 does.
type Metadata struct {
	Generation, From value.Time
	Fingerprint      []string
	Partitions       []int32
}

// ReadMetadata decodes a run's metadata.
func ReadMetadata(stored []byte) (Metadata, error) {
	d := value.Decoder{Bytes: stored}
	m := Metadata{Generation: d.Time(), From: d.Time()}
	for range d.Len() {
		m.Fingerprint = append(m.Fingerprint, d.Text())
	}
	for range d.Len() {
		m.Partitions = append(m.Partitions, int32(d.Uint()))
	}
	return m, d.Err()
}

// Order gives the plan's steps in the order that their states, and the shuffles' numbers, have in format 1.
func Order(p *plan.Plan) []plan.Operator {
	depths, contents := map[plan.Operator]int{}, map[plan.Operator]uint64{}
	for _, op := range p.Operators {
		content := slices.Clone(details(op))
		for _, source := range op.Base().Sources {
			depths[op] = max(depths[op], depths[source]+1)
			content = append(content, fmt.Sprint(contents[source]))
		}
		contents[op] = xxh3.HashString(strings.Join(content, "\n"))
		if in, ok := op.(*plan.Input); ok {
			contents[op] = uint64(slices.Index(p.Inputs, in))
		}
	}
	return slices.SortedStableFunc(slices.Values(p.Operators), func(a, b plan.Operator) int {
		return cmp.Or(cmp.Compare(depths[a], depths[b]), cmp.Compare(contents[a], contents[b]))
	})
}

// Fingerprint describes the shape, each input, each step that keeps state and each step that feeds one.
// A job fits state of format 1 only if these lines are the stored ones.
func Fingerprint(p *plan.Plan) []string {
	lines := []string{[...]string{
		plan.Whole: "one task", plan.Partitioned: "a task for each partition",
		plan.Repartitioned: fmt.Sprintf("repartitioning into %d", p.Receivers),
	}[p.Shape]}
	for i, input := range p.Inputs {
		lines = append(lines, fmt.Sprintf("topic %s as input %d", input.Topic, i+1))
	}
	return append(lines, stepLines(p)...)
}

func stepLines(p *plan.Plan) (lines []string) {
	operators, shapesState := Order(p), map[plan.Operator]bool{}
	for _, op := range slices.Backward(operators) {
		if shapesState[op] = shapesState[op] || op.Base().State != nil; shapesState[op] {
			for _, source := range op.Base().Sources {
				shapesState[source] = true
			}
		}
	}
	numbers := map[plan.Operator]int{}
	for _, op := range operators {
		line := strings.Join(details(op), "; ")
		switch op := op.(type) {
		case *plan.Input:
			if !shapesState[op] {
				line = timeDetail(op)
			}
			line = "input " + strings.ToLower(op.Alias) + ": " + line
		case *plan.Shuffle:
			line += fmt.Sprintf("; %d tasks", p.Receivers)
		default:
			if !shapesState[op] {
				continue
			}
		}
		numbers[op] = len(lines) + 1
		sources := joined(op.Base().Sources, func(source plan.Operator) string { return fmt.Sprint(numbers[source]) })
		lines = append(lines, line+onlyIf(sources != "", " (from "+sources+")"))
	}
	return lines
}
