package stream

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/stream/operator/join"
	"tidemark/internal/value"
)

// Joins reports whether any of this engine's operators reads a reference.
func (e *Engine) Joins(reference *plan.Reference) bool { return len(e.joinsOf(reference)) > 0 }

func (e *Engine) joinsOf(reference *plan.Reference) []plan.Operator {
	return slices.DeleteFunc(slices.Clone(e.config.Plan.Operators), func(op plan.Operator) bool {
		joining, ok := op.(*plan.ReferenceJoin)
		return !ok || joining.Reference != reference || !e.Runs(op)
	})
}

// UseTable supplies a reference that is a plan.Table. The function that it returns gives the earliest time that a
// later lookup can ask about and still bear on a result.
func (e *Engine) UseTable(reference *plan.Reference, versions join.Versions) (horizon func() value.Time) {
	join.UseVersions(&e.context, reference, versions)
	behind := e.config.Rules.ReviseWithin
	// Rows that an operator has held come out behind the partitions' watermarks.
	if slices.ContainsFunc(e.joinsOf(reference), func(op plan.Operator) bool {
		return follows(op, func(source plan.Operator) bool { return source.Base().State != nil })
	}) {
		behind += min(e.reach, value.MaxTime)
	}
	return func() value.Time {
		horizon := earlier(e.Watermark(), behind)
		return max(horizon, earlier(e.config.From, e.config.Plan.Lookback))
	}
}

// earlier goes back from a time by a span, which may be value.Never.
func earlier(t, span value.Time) value.Time {
	if span >= value.MaxTime {
		return value.Beginning
	}
	return max(t-span, value.Beginning)
}

// AddTableShare adds bytes to the size of the first join of a reference.
func (e *Engine) AddTableShare(operators []OperatorStats, reference *plan.Reference, bytes int) {
	operators[slices.Index(e.config.Plan.Operators, e.joinsOf(reference)[0])].StateBytes += bytes
}
