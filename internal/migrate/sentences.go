package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/value"
)

// Every word in this file is stored. It must not follow changes to what `check` prints.

func details(op plan.Operator) []string {
	switch op := op.(type) {
	case *plan.Input:
		fields := joined(slices.Concat(texts(op.Paths, plan.PathText), texts(op.Metadata, plan.Metadata.Label)), strings.Clone)
		return slices.Concat([]string{"reads " + cmp.Or(fields, "no fields")}, declaredDetails(op.Declared), []string{timeDetail(op)})
	case *plan.Filter:
		return []string{"keeps rows where " + op.Where.Text}
	case *plan.Project:
		return []string{"gives " + cmp.Or(listText("", op.Columns), "no columns")}
	case *plan.Apply:
		each := map[bool]string{false: "element", true: "field"}[op.Record]
		return []string{fmt.Sprintf("gives a row for each %s of %s%s", each, op.Of.Text, onlyIf(op.Outer, ", or one of NULLs"))}
	case *plan.Union:
		return []string{"gives the rows of all"}
	case *plan.Deduplicate:
		within := cmp.Or(map[value.Time]string{value.Never: " for ever", 0: " with the same timestamp"}[op.Within], " within "+plan.SpanText(op.Within))
		return []string{listText("drops repeats of ", op.Keys) + within + onlyIf(op.KeepNullKeys, ", unless NULL")}
	case *plan.Window:
		return append([]string{windowText(op) + listText(" by ", op.Keys)}, texts(op.Aggregates, func(a plan.AggregateCall) string { return "computes " + a.Text })...)
	case *plan.Analytic:
		return texts(op.Calls, func(c plan.AnalyticCall) string { return "adds " + c.Text })
	case *plan.Match:
		return op.Text
	case *plan.Join:
		return []string{matchingText(&op.Matching), fmt.Sprintf("the right row is from %s to %s after the left", plan.SpanText(op.Lower), plan.SpanText(op.Upper))}
	case *plan.ReferenceJoin:
		return referenceDetails(op)
	case *plan.Shuffle:
		return []string{listText("sends rows to their task by ", op.Keys)}
	}
	return []string{fmt.Sprintf("%T", op)} // an output, whose place does not matter, or a step that format 1 never had
}

func declaredDetails(declared []plan.Declared) []string {
	if declared == nil {
		return nil
	}
	columns := texts(declared, func(d plan.Declared) string { return plan.PathText([]string{d.Name}) + " " + d.Kind.String() })
	return []string{"declares " + strings.Join(slices.Sorted(slices.Values(columns)), ", ")}
}

func timeDetail(in *plan.Input) string {
	if in.TimestampBy == nil {
		return "timestamp by arrival"
	}
	return "timestamp by " + in.TimestampBy.Text + listText(" over ", in.Over)
}

func windowText(w *plan.Window) string {
	size := plan.SpanText(w.Size)
	switch w.Kind {
	case plan.Sliding:
		return "sliding window of " + size
	case plan.Session:
		return fmt.Sprintf("session window with a timeout of %s and a maximum of %s%s", size, plan.SpanText(w.MaxDuration), listText(" for each ", w.SessionKeys))
	case plan.Snapshot:
		return "snapshot window"
	}
	text := "tumbling window of " + size
	if w.Calendar != nil {
		return "calendar window" // format 1 had none, so this fits nothing stored
	}
	if w.Hop != w.Size {
		text = fmt.Sprintf("hopping window of %s every %s", size, plan.SpanText(w.Hop))
	}
	return text + onlyIf(w.Offset != 0, " offset "+plan.SpanText(w.Offset)) + onlyIf(w.IncludesStart, " including its start")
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
	if len(j.LeftKeys) > 0 {
		search = "looks up by key in"
	} else if j.LeftShape != nil {
		search = "looks up by place in"
	}
	lookup := fmt.Sprintf("%s %s, and reads %s", search, strings.ToLower(j.Reference.Alias), cmp.Or(joined(j.Paths, plan.PathText), "no fields"))
	return append([]string{matchingText(&j.Matching), lookup}, declaredDetails(j.Reference.Declared)...)
}

func listText(lead string, list []plan.Expr) string {
	return onlyIf(len(list) > 0, lead+joined(list, func(e plan.Expr) string { return e.Text }))
}

func onlyIf(shown bool, text string) string {
	if shown {
		return text
	}
	return ""
}

func texts[T any](items []T, text func(T) string) (all []string) {
	for _, item := range items {
		all = append(all, text(item))
	}
	return all
}

func joined[T any](items []T, text func(T) string) string {
	return strings.Join(texts(items, text), ", ")
}
