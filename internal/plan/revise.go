package plan

import (
	"slices"

	"tidemark/internal/sql"
	"tidemark/internal/value"
)

// Revising says how a window corrects its results for late rows. The zero value says that it does not.
// It is no part of the window's ID, so a job can start and stop revising and keep its state.
type Revising struct {
	Within value.Time // how far behind the watermark a result can still be corrected
	// Retractions says that it reads another window, whose rows can be withdrawn as well as added.
	Retractions bool
}

// Revising says how the window corrects its results.
func (w *Window) Revising() Revising { return w.revising }

// Updates implements Updater.
func (w *Window) Updates() Updates {
	if w.revising.Within == 0 {
		return Updates{}
	}
	return Updates{Cause: "late events revise its windows", Within: w.revising.Within}
}

// lateRows says which rows that come after their time an operator can give.
type lateRows struct{ events, results bool }

// TakesLateEvents reports whether op is fed by an input with TIMESTAMP BY, whose events can come after their time.
func TakesLateEvents(op Operator) bool {
	return feeds(op, map[Operator]bool{}, func(source Operator) bool {
		in, ok := source.(*Input)
		return ok && in.TimestampBy != nil
	})
}

func feeds(op Operator, seen map[Operator]bool, test func(Operator) bool) bool {
	if seen[op] {
		return false
	}
	seen[op] = true
	for _, source := range op.Base().Sources {
		if feeds(source, seen, test) {
			return true
		}
	}
	return test(op)
}

// revise marks the windows that late events can reach, and refuses any other operator that could not take them.
func (b *builder) revise() {
	if b.options.ReviseWithin == 0 {
		return
	}
	given := map[Operator]lateRows{}
	for _, op := range b.plan.Operators {
		var late lateRows
		if in, ok := op.(*Input); ok {
			late.events = in.TimestampBy != nil
		}
		for _, source := range op.Base().Sources {
			late = lateRows{late.events || given[source].events, late.results || given[source].results}
		}
		if late == (lateRows{}) {
			continue
		}
		if reason := whyNotRevisable(op, late); reason != "" {
			b.text.Refuse(sql.Span{}, "late events cannot revise step %q: %s. Use the action adjust or drop for this query", op.Base().Name, reason)
		}
		if w, ok := op.(*Window); ok {
			if !b.options.Settled {
				w.revising = Revising{Within: b.options.ReviseWithin, Retractions: late.results}
			}
			late = lateRows{results: true}
		}
		if top, ok := op.(*TopN); ok && late.events {
			top.PerWindow = false // a late event can join a list that time has passed
		}
		given[op] = late
	}
}

func whyNotRevisable(op Operator, late lateRows) string {
	switch op := op.(type) {
	case *Filter, *Project, *Apply, *Union, *ReferenceJoin, *Fallback, *Shuffle, *Gather, *Output, *TopN, *UnboundedJoin:
		return ""
	case *Input:
		if len(op.Over) > 0 {
			return "TIMESTAMP BY ... OVER gives each key a watermark of its own, which revising makes needless, so leave OVER out"
		}
		return ""
	case *Window:
		switch {
		case op.Kind == Sliding:
			return "a sliding window has a result for every event, so one late event would change a great many; a hopping window can be revised"
		case op.Kind == Snapshot && late.events:
			return "a snapshot window has a result for every instant, and all would have to be kept; a short tumbling window can be revised"
		case late.events && late.results:
			return "this window reads both events and another window's results"
		}
		return ""
	case *Total:
		if i := slices.IndexFunc(op.Aggregates, func(a AggregateCall) bool { return grows(a.Function) }); i >= 0 && late.results {
			return op.Aggregates[i].Text + " would go over all of a group's rows at each correction"
		}
		return ""
	case *Join:
		return "a join of two streams lets its rows go when the watermark passes them, so a late event would miss its partners"
	case *Analytic:
		return "a function with OVER takes its events in order, so a late event would change the rows after it"
	case *Match:
		return "MATCH_RECOGNIZE takes its events in order, so a late event would change the matches after it"
	case *Deduplicate:
		return "deduplication and DISTINCT keep the first of several copies, and a late event could be an earlier one"
	default:
		return "only stateless steps, reference joins, updating queries, and tumbling, hopping and session windows can be revised"
	}
}
