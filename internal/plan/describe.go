package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/value"
)

// String is the shape's name.
func (s Shape) String() string { return [...]string{"whole", "partitioned", "repartitioned"}[s] }

// Describe explains the plan to a person: its steps, what they read and keep, and how it scales.
func (p *Plan) Describe() string {
	var text strings.Builder
	text.WriteString("Steps\n")
	numbers := map[Operator]int{}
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
	fmt.Fprintf(&text, "\nScaling\n  Shape: %s, because %s.\n  %s\n", p.Shape, p.ShapeReason, p.scalingAdvice())
	switch {
	case !p.Stateful:
		text.WriteString("\nState\n  None: a result depends on one event.\n")
	case p.Lookback == value.Never:
		text.WriteString("\nState\n  A result can depend on any earlier event, so state grows until the memory limit.\n")
	default:
		fmt.Fprintf(&text, "\nState\n  A result depends on the events of up to %s before it.\n", SpanText(p.Lookback))
	}
	return text.String()
}

func (p *Plan) scalingAdvice() string {
	switch {
	case p.Shape == Partitioned:
		return "There is one task for each partition, so up to that many instances share the work."
	case p.Shape == Repartitioned:
		return fmt.Sprintf("There is one task for each input partition and %d more behind the internal topic; instances share them.", p.Receivers)
	case p.CanRepartition:
		return "One instance does the work and others stand by. To use more, set repartition: N in the job or,\n" +
			"  if the topic is keyed by a field that every step with state is keyed by, declare it as the input's partition_key."
	}
	return "One instance does the work and others stand by. To use more, key every step with state by one field,\n" +
		"  or split the query into two jobs with a topic between them."
}

func sourcesText(op Operator, numbers map[Operator]int) string {
	sources := mapped(op.Base().Sources, func(source Operator) string { return fmt.Sprint(numbers[source]) })
	if len(sources) == 0 {
		return ""
	}
	return " (from " + strings.Join(sources, ", ") + ")"
}

// listText is the expressions after a lead, or nothing if there are none.
func listText(lead string, list []Expr) string {
	if len(list) == 0 {
		return ""
	}
	return lead + strings.Join(mapped(list, func(e Expr) string { return e.Text }), ", ")
}

// Details says what a step does, in normalised text: all that it does, and nothing of how it is named.
func Details(op Operator) []string {
	switch op := op.(type) {
	case *Input:
		return append(fieldDetails(op), timeDetail(op))
	case *Filter:
		return []string{"keeps rows where " + op.Where.Text}
	case *Project:
		return []string{"gives " + cmp.Or(listText("", op.Columns), "no columns")}
	case *Apply:
		each := map[bool]string{false: "element", true: "field"}[op.Record]
		return []string{fmt.Sprintf("gives a row for each %s of %s%s", each, op.Of.Text, onlyIf(op.Outer, ", or one of NULLs"))}
	case *Union:
		return []string{"gives the rows of all"}
	case *Deduplicate:
		return []string{listText("drops repeats of ", op.Keys) + withinText(op.Within) + onlyIf(op.KeepNullKeys, ", unless NULL")}
	case *Window:
		return append([]string{windowText(op) + listText(" by ", op.Keys)}, mapped(op.Aggregates, func(a AggregateCall) string { return "computes " + a.Text })...)
	case *Analytic:
		return mapped(op.Calls, func(c AnalyticCall) string { return "adds " + c.Text })
	case *Match:
		return op.Text
	case *Join:
		return []string{matchingText(&op.Matching), fmt.Sprintf("the right row is from %s to %s after the left", SpanText(op.Lower), SpanText(op.Upper))}
	case *ReferenceJoin:
		return referenceDetails(op)
	case *Shuffle:
		return []string{listText("sends rows to their task by ", op.Keys)}
	case *Output:
		return []string{"writes " + cmp.Or(strings.Join(op.Columns, ", "), "the columns that each row has")}
	}
	panic(fmt.Sprintf("plan: no description of %T", op))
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
	return " within " + SpanText(span)
}

func fieldDetails(in *Input) []string {
	fields := append(mapped(in.Paths, PathText), mapped(in.Metadata, Metadata.Label)...)
	details := append([]string{"reads " + cmp.Or(strings.Join(fields, ", "), "no fields")}, declaredDetails(in.Declared)...)
	if in.Complete != nil {
		details = append(details, "requires each declared column")
	}
	return details
}

func declaredDetails(declared []Declared) []string {
	if declared == nil {
		return nil
	}
	columns := mapped(declared, func(d Declared) string { return PathText([]string{d.Name}) + " " + d.Kind.String() })
	return []string{"declares " + strings.Join(slices.Sorted(slices.Values(columns)), ", ")}
}

func timeDetail(in *Input) string {
	if in.TimestampBy == nil {
		return "timestamp by arrival"
	}
	return "timestamp by " + in.TimestampBy.Text + listText(" over ", in.Over)
}

func windowText(w *Window) string {
	switch w.Kind {
	case Sliding:
		return "sliding window of " + SpanText(w.Size)
	case Session:
		return fmt.Sprintf("session window with a timeout of %s and a maximum of %s%s", SpanText(w.Size), SpanText(w.MaxDuration), listText(" for each ", w.SessionKeys))
	case Snapshot:
		return "snapshot window"
	}
	text := "tumbling window of " + SpanText(w.Size)
	if w.Hop != w.Size {
		text = fmt.Sprintf("hopping window of %s every %s", SpanText(w.Size), SpanText(w.Hop))
	}
	return text + onlyIf(w.Offset != 0, " offset "+SpanText(w.Offset)) + onlyIf(w.IncludesStart, " including its start")
}

func matchingText(m *Matching) string {
	var conditions []string
	for i, left := range m.LeftKeys {
		conditions = append(conditions, "left "+left.Text+" = right "+m.RightKeys[i].Text)
	}
	if m.Residual != nil {
		conditions = append(conditions, m.Residual.Text)
	}
	return [...]string{"inner", "left outer", "left semi"}[m.Kind] + " join" + onlyIf(conditions != nil, " on "+strings.Join(conditions, " and "))
}

func referenceDetails(j *ReferenceJoin) []string {
	search := "tries every row of"
	if len(j.LeftKeys) > 0 {
		search = "looks up by key in"
	} else if j.LeftShape != nil {
		search = "looks up by place in"
	}
	fields := cmp.Or(strings.Join(mapped(j.Paths, PathText), ", "), "no fields")
	lookup := fmt.Sprintf("%s %s, and reads %s", search, strings.ToLower(j.Reference.Alias), fields)
	return append([]string{matchingText(&j.Matching), lookup}, declaredDetails(j.Reference.Declared)...)
}

// stateText says what a step remembers, and is empty if it keeps no state.
func stateText(op Operator) string {
	switch op := op.(type) {
	case *Deduplicate:
		return "each key seen" + withinText(op.Within)
	case *Analytic:
		return "for each key, the values that its functions can still reach"
	case *Match:
		return "for each key, the partial matches begun in the last " + SpanText(op.Program.Duration)
	case *Join:
		return fmt.Sprintf("the left rows of the last %s and the right rows of the last %s", SpanText(max(op.Upper, 0)), SpanText(max(-op.Lower, 0)))
	case *Window:
		return [...]string{
			Hopping:  "running aggregates for each group and slice of an open window",
			Sliding:  "running aggregates for each group and each timestamp in the last " + SpanText(op.Size),
			Session:  "running aggregates for each group of an open session",
			Snapshot: "running aggregates for each group of a timestamp that is not yet final",
		}[op.Kind]
	}
	return ""
}
