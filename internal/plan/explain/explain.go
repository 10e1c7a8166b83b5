// Package explain puts a plan into words, for `check`, the status page and messages. Nothing that is stored
// depends on these words, so they can change freely. To users, an operator is a numbered "step" of the plan.
package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// Plan explains a plan to a person: its operators, what they read and keep, and how it scales.
func Plan(p *plan.Plan) string {
	var text strings.Builder
	text.WriteString("Steps\n")
	numbers := map[plan.Operator]int{}
	for i, op := range p.Operators {
		numbers[op] = i + 1
		fmt.Fprintf(&text, "%3d. %s%s\n", i+1, op.Base().Name, sourcesText(op, numbers))
		for _, detail := range Details(op) {
			fmt.Fprintf(&text, "       %s\n", detail)
		}
		if kept := stateText(op); kept != "" {
			fmt.Fprintf(&text, "       state: %s\n", kept)
		}
	}
	fmt.Fprintf(&text, "\nScaling\n  Shape: %s, because %s.\n  %s\n", p.Shape, p.ShapeReason, scalingAdvice(p))
	switch {
	case !p.Stateful:
		text.WriteString("\nState\n  None: a result depends on one event.\n")
	case slices.ContainsFunc(p.Operators, hasRetention):
		text.WriteString("\nState\n  " + retentionText(p) + "\n")
	case p.Lookback == value.Never:
		text.WriteString("\nState\n  A result can depend on any earlier event, so state grows until the memory limit.\n")
	default:
		fmt.Fprintf(&text, "\nState\n  A result depends on the events of up to %s before it.\n", plan.SpanText(p.Lookback))
	}
	return text.String()
}

func scalingAdvice(p *plan.Plan) string {
	switch {
	case p.Shape == plan.Partitioned:
		return "There is one task for each partition, so up to that many instances share the work."
	case p.Shape == plan.Repartitioned:
		return fmt.Sprintf("There is one task for each input partition and %d more behind the internal topic; instances share them.", p.InternalPartitions())
	case p.CanRepartition:
		return "One instance does the work and others stand by. To use more, set repartition: N in the job or,\n" +
			"  if the topic is keyed by a field that every step with state is keyed by, declare it as the input's partition_key."
	}
	return "One instance does the work and others stand by. To use more, key every step with state by one field.\n  " + plan.ChainAdvice + "."
}

func sourcesText(op plan.Operator, numbers map[plan.Operator]int) string {
	sources := mapped(op.Base().Sources, func(source plan.Operator) string { return fmt.Sprint(numbers[source]) })
	if len(sources) == 0 {
		return ""
	}
	return " (from " + strings.Join(sources, ", ") + ")"
}

// Details says what an operator does, in normalised text: all that it does, and nothing of how it is named.
func Details(op plan.Operator) []string {
	switch op := op.(type) {
	case *plan.Input:
		return append(fieldDetails(op), timeDetail(op))
	case *plan.Filter:
		return []string{"keeps rows where " + op.Where.Text}
	case *plan.Project:
		return []string{"gives " + cmp.Or(plan.ListText("", op.Columns), "no columns")}
	case *plan.Apply:
		each := map[bool]string{false: "element", true: "field"}[op.Record]
		return []string{fmt.Sprintf("gives a row for each %s of %s%s", each, op.Of.Text, onlyIf(op.Outer, ", or one of NULLs"))}
	case *plan.Union:
		return []string{"gives the rows of all"}
	case *plan.Deduplicate:
		return []string{plan.ListText("drops repeats of ", op.Keys) + withinText(op.Within) + onlyIf(op.KeepNullKeys, ", unless NULL")}
	case *plan.Window:
		return append([]string{windowText(op) + plan.ListText(" by ", op.Keys)}, mapped(op.Aggregates, func(a plan.AggregateCall) string { return "computes " + a.Text })...)
	case *plan.Fallback:
		return fallbackDetails(op)
	case *plan.Analytic:
		return mapped(op.Calls, func(c plan.AnalyticCall) string { return "adds " + c.Text })
	case *plan.Match:
		return op.Text
	case *plan.Join:
		return []string{matchingText(&op.Matching), fmt.Sprintf("the right row is from %s to %s after the left", plan.SpanText(op.Lower), plan.SpanText(op.Upper))}
	case *plan.ReferenceJoin:
		return referenceDetails(op)
	case *plan.Shuffle:
		return []string{cmp.Or(plan.ListText("sends rows to their task by ", op.Keys), "sends all rows to one task")}
	case *plan.Gather:
		return []string{"sends the rows of all keys on to one task"}
	case *plan.Output:
		return []string{"writes " + cmp.Or(strings.Join(op.Columns, ", "), "the columns that each row has")}
	}
	return updatingDetails(op)
}

func onlyIf(shown bool, text string) string {
	if shown {
		return text
	}
	return ""
}

func withinText(span value.Time) string {
	switch span {
	case value.Never:
		return " for ever"
	case 0:
		return " with the same timestamp"
	}
	return " within " + plan.SpanText(span)
}

func fieldDetails(in *plan.Input) []string {
	fields := append(mapped(in.Paths, plan.PathText), mapped(in.Metadata, plan.Metadata.Label)...)
	details := append([]string{"reads " + cmp.Or(strings.Join(fields, ", "), "no fields")}, declaredDetails(in.Declared)...)
	if in.Complete != nil {
		details = append(details, "requires each declared column")
	}
	return details
}

func declaredDetails(declared []plan.Declared) []string {
	if declared == nil {
		return nil
	}
	columns := mapped(declared, func(d plan.Declared) string { return plan.PathText([]string{d.Name}) + " " + d.Kind.String() })
	return []string{"declares " + strings.Join(slices.Sorted(slices.Values(columns)), ", ")}
}

func timeDetail(in *plan.Input) string {
	if in.TimestampBy == nil {
		return "timestamp by arrival"
	}
	return "timestamp by " + in.TimestampBy.Text + plan.ListText(" over ", in.Over)
}

func windowText(w *plan.Window) string {
	switch w.Kind {
	case plan.Sliding:
		return "sliding window of " + plan.SpanText(w.Size)
	case plan.Session:
		return fmt.Sprintf("session window with a timeout of %s and a maximum of %s%s", plan.SpanText(w.Size), plan.SpanText(w.MaxDuration), plan.ListText(" for each ", w.SessionKeys))
	case plan.Snapshot:
		return "snapshot window"
	}
	if w.Calendar != nil {
		return w.Calendar.String() + onlyIf(w.IncludesStart, " including its start")
	}
	text := "tumbling window of " + plan.SpanText(w.Size)
	if w.Hop != w.Size {
		text = fmt.Sprintf("hopping window of %s every %s", plan.SpanText(w.Size), plan.SpanText(w.Hop))
	}
	return text + onlyIf(w.Offset != 0, " offset "+plan.SpanText(w.Offset)) + onlyIf(w.IncludesStart, " including its start")
}

func fallbackDetails(f *plan.Fallback) (details []string) {
	if f.Where != nil {
		details = append(details, "keeps rows where "+f.Where.Text)
	}
	last := map[bool]string{false: "gives a row of zeros", true: "deletes the row"}[f.Deletes]
	return append(details, plan.ListText("gives ", f.Columns), last+" when a group's rows stop")
}

func matchingText(m *plan.Matching) string {
	var conditions []string
	for i, left := range m.LeftKeys {
		conditions = append(conditions, "left "+left.Text+" = right "+m.RightKeys[i].Text)
	}
	if m.Residual != nil {
		conditions = append(conditions, m.Residual.Text)
	}
	return [...]string{"inner", "left outer", "left semi"}[m.Kind] + " join" + onlyIf(conditions != nil, " on "+strings.Join(conditions, " and "))
}

func referenceDetails(j *plan.ReferenceJoin) []string {
	search := "tries every row of"
	if j.Lookup != nil {
		search = "looks up by key the version that held at each row's time in"
	} else if len(j.LeftKeys) > 0 {
		search = "looks up by key in"
	} else if j.LeftShape != nil {
		search = "looks up by place in"
	}
	fields := cmp.Or(strings.Join(mapped(j.Paths, plan.PathText), ", "), "no fields")
	lookup := fmt.Sprintf("%s %s, and reads %s", search, strings.ToLower(j.Reference.Alias), fields)
	return append([]string{matchingText(&j.Matching), lookup}, declaredDetails(j.Reference.Declared)...)
}

// stateText says what an operator remembers, and is empty if it keeps no state.
func stateText(op plan.Operator) string {
	switch op := op.(type) {
	case *plan.Deduplicate:
		return "each key seen" + withinText(op.Within)
	case *plan.Fallback:
		return "each group that has a row showing"
	case *plan.Analytic:
		return "for each key, the values that its functions can still reach"
	case *plan.Match:
		return "for each key, the partial matches begun in the last " + plan.SpanText(op.Program.Duration)
	case *plan.Join:
		return fmt.Sprintf("the left rows of the last %s and the right rows of the last %s", plan.SpanText(max(op.Upper, 0)), plan.SpanText(max(-op.Lower, 0)))
	case *plan.Window:
		return [...]string{
			plan.Hopping:  "running aggregates for each group and slice of an open window",
			plan.Sliding:  "running aggregates for each group and each timestamp in the last " + plan.SpanText(op.Size),
			plan.Session:  "running aggregates for each group of an open session",
			plan.Snapshot: "running aggregates for each group of a timestamp that is not yet final",
		}[op.Kind]
	}
	return updatingState(op)
}

func mapped[T any](items []T, text func(T) string) (texts []string) {
	for _, item := range items {
		texts = append(texts, text(item))
	}
	return texts
}
