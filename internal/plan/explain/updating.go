package explain

import (
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/value"
)

func updatingDetails(op plan.Operator) []string {
	switch op := op.(type) {
	case *plan.Total:
		return append([]string{"running total" + plan.ListText(" by ", op.Keys)}, mapped(op.Aggregates, func(a plan.AggregateCall) string { return "computes " + a.Text })...)
	case *plan.TopN:
		by := mapped(op.OrderBy, func(key plan.SortKey) string { return key.Text + onlyIf(key.Descending, " descending") })
		return []string{fmt.Sprintf("keeps the first %d by %s%s", op.Limit, strings.Join(by, ", "), plan.ListText(" for each ", op.Keys))}
	case *plan.UnboundedJoin:
		return []string{matchingText(&op.Matching), "the rows may be any time apart"}
	}
	panic(fmt.Sprintf("explain: no description of %T", op))
}

// retention gives the setting that bounds an operator's state, and reports whether nothing else does.
func retention(op plan.Operator) (retain value.Time, applies bool) {
	switch op := op.(type) {
	case *plan.Total:
		return op.Retain, true
	case *plan.TopN:
		return op.Retain, !op.PerWindow
	case *plan.UnboundedJoin:
		return op.Retain, true
	}
	return 0, false
}

func hasRetention(op plan.Operator) bool {
	_, applies := retention(op)
	return applies
}

func updatingState(op plan.Operator) string {
	sources := op.Base().Sources
	changing := slices.ContainsFunc(sources, func(source plan.Operator) bool { return plan.UpdatesOf(source).Possible() })
	var what string
	switch op := op.(type) {
	case *plan.Total:
		what = "running aggregates for each group" + onlyIf(changing, " and for each of its rows")
	case *plan.TopN:
		if what = "the first rows of each partition" + onlyIf(changing, " and all that could move up"); op.PerWindow {
			return what + ", until its window is final"
		}
	case *plan.ReferenceJoin:
		return onlyIf(changing, "what each row gave, for as long as that row can change")
	case *plan.UnboundedJoin:
		what = "the rows of both sides"
	default:
		return ""
	}
	switch retain, _ := retention(op); {
	case !slices.ContainsFunc(sources, func(source plan.Operator) bool { return !plan.UpdatesOf(source).Running }):
		return what + ", for as long as the step before has them"
	case retain == 0:
		return what + ", for ever"
	default:
		return what + ", until unchanged for " + plan.SpanText(retain)
	}
}

func retentionText(p *plan.Plan) string {
	if retain, _ := retention(p.Operators[slices.IndexFunc(p.Operators, hasRetention)]); retain != 0 {
		return "A result can depend on any earlier event. What has not changed for " + plan.SpanText(retain) + " is forgotten."
	}
	return "A result can depend on any earlier event, so state lives for ever and grows with the keys.\n" +
		"  To forget what has not changed for a time, set state: {retain: 90d}."
}
