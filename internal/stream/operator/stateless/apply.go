package stateless

import (
	"fmt"
	"math"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// apply emits a row for each element of an array, or each field of a record.
type apply struct {
	*operator.Collector
	op        *plan.Apply
	all       *applies
	nested    int // how many more APPLYs read its rows
	operands  []operand
	expansion operator.Expansion
}

// applies is what the APPLYs of a task share.
type applies struct {
	nested  map[plan.Operator]int
	pushing bool // one of them is pushing its rows
}

type appliesKey struct{}

// operand is what one row of a batch is applied to.
type operand struct {
	row int
	of  value.Value
}

// BuildApply builds a CROSS APPLY or OUTER APPLY.
func BuildApply(op *plan.Apply, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	all := operator.Shared(out.Context, appliesKey{}, func() *applies { return &applies{nested: nestedApplies(out.Context.Plan.Operators)} })
	return []operator.Input{&apply{Collector: out, op: op, all: all, nested: all.nested[op]}}, nil
}

// nestedApplies gives, for each operator, the most APPLYs on any path after it.
func nestedApplies(operators []plan.Operator) map[plan.Operator]int {
	after := map[plan.Operator]int{}
	for _, op := range slices.Backward(operators) {
		count := after[op]
		if _, isApply := op.(*plan.Apply); isApply {
			count++
		}
		for _, source := range op.Base().Sources {
			after[source] = max(after[source], count)
		}
	}
	return after
}

// Push takes the rows of one message at a time. Of nested APPLYs, the outermost answers for them all.
func (a *apply) Push(rows *record.Batch) {
	run, applying := &a.Context.DryRun, a.all.pushing
	inner := applying || run.Active
	a.all.pushing = true
	for start, end := 0, 0; start < rows.Len() && !run.Over; start = end {
		message := operator.OriginOf(&rows.Orders[start])
		for a.operands = a.operands[:0]; end < rows.Len() && operator.OriginOf(&rows.Orders[end]) == message; end++ {
			if of, err := a.operand(a.Reading(rows.Row(end), &rows.Orders[end])); err != nil {
				a.Fail(rows.Row(end), &rows.Orders[end], err)
			} else {
				a.operands = append(a.operands, operand{end, of})
			}
		}
		if inner || a.expansion.Admit(a.Collector, rows.Row(start), &rows.Orders[start], a.bound(rows), func() { a.expand(rows) }) {
			a.expand(rows)
		}
		clear(a.operands)
	}
	a.Flush()
	a.all.pushing = applying
}

// bound supposes that every row is kept whole, and that each nested APPLY reads all the values in it.
func (a *apply) bound(rows *record.Batch) (bytes float64) {
	for _, operand := range a.operands {
		size := float64(operator.RowSize(rows.Row(operand.row)))
		if a.op.Of.Column < 0 {
			size += float64(operand.of.Size())
		}
		if a.nested > 0 {
			size *= math.Pow(size/float64(operator.ValueBytes), float64(a.nested))
		}
		bytes += size * float64(len(operand.of.Elements())+len(operand.of.Fields()))
	}
	return bytes
}

func (a *apply) expand(rows *record.Batch) {
	run := &a.Context.DryRun
	for _, operand := range a.operands {
		row, order, elements, fields := rows.Row(operand.row), &rows.Orders[operand.row], operand.of.Elements(), operand.of.Fields()
		if run.Active {
			run.Count(len(elements) + len(fields))
		}
		for n := 0; n < len(elements) && !run.Over; n++ {
			a.emit(row, order.Child(n), value.Bigint(int64(n)), elements[n])
		}
		for n := 0; n < len(fields) && !run.Over; n++ {
			a.emit(row, order.Child(n), value.Text(fields[n].Name), fields[n].Value)
		}
		if a.op.Outer && len(elements)+len(fields) == 0 {
			a.emit(row, order.Child(0), value.Null, value.Null)
		}
	}
}

func (a *apply) operand(row *plan.Row) (value.Value, error) {
	name, want := "GetArrayElements", value.KindArray
	if a.op.Record {
		name, want = "GetRecordProperties", value.KindRecord
	}
	of, err := operator.Evaluate(&a.op.Of, row)
	if err == nil && !of.IsNull() && of.Kind() != want {
		err = fmt.Errorf("%s needs a value of type %s, not the %s %.60s", name, want, of.Kind(), of)
	}
	return of, err
}

func (a *apply) emit(row []value.Value, order record.RowOrder, name, v value.Value) {
	a.Put(row...)
	a.Put(name, v)
	a.Finish(order)
}

func (*apply) Stateless() {}
