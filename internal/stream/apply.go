package stream

import (
	"fmt"
	"math"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// apply gives a row for each element of an array, or each field of a record.
type apply struct {
	*outlet
	op        *plan.Apply
	nested    int // how many more APPLYs read its rows
	operands  []operand
	expansion expansion
}

// operand is what one row of a batch is applied to.
type operand struct {
	row int
	of  value.Value
}

func newApply(op *plan.Apply, out *outlet) *apply {
	return &apply{outlet: out, op: op, nested: out.engine.nestedApplies[op]}
}

// nestedApplies gives, for each step, the most APPLYs on any path after it.
func nestedApplies(operators []plan.Operator) map[plan.Operator]int {
	after := map[plan.Operator]int{}
	for _, op := range slices.Backward(operators) {
		count := after[op]
		if _, applies := op.(*plan.Apply); applies {
			count++
		}
		for _, source := range op.Base().Sources {
			after[source] = max(after[source], count)
		}
	}
	return after
}

// push takes the rows of one message at a time. Of nested APPLYs, the outermost answers for them all.
func (a *apply) push(rows *record.Batch) {
	e := a.engine
	applying := e.applying
	inner := applying || e.dryRun.active
	e.applying = true
	for start, end := 0, 0; start < rows.Len() && !e.dryRun.over; start = end {
		message := originOf(&rows.Orders[start])
		for a.operands = a.operands[:0]; end < rows.Len() && originOf(&rows.Orders[end]) == message; end++ {
			if of, err := a.operand(a.reading(rows.Row(end), &rows.Orders[end])); err != nil {
				a.fail(rows.Row(end), &rows.Orders[end], err)
			} else {
				a.operands = append(a.operands, operand{end, of})
			}
		}
		if inner || a.expansion.admit(a.outlet, rows.Row(start), &rows.Orders[start], a.bound(rows), func() { a.expand(rows) }) {
			a.expand(rows)
		}
		clear(a.operands)
	}
	a.flush()
	e.applying = applying
}

// bound supposes that every row is kept whole, and that each nested APPLY reads all the values in it.
func (a *apply) bound(rows *record.Batch) (bytes float64) {
	for _, operand := range a.operands {
		size := float64(rowSize(rows.Row(operand.row)))
		if a.op.Of.Column < 0 {
			size += float64(operand.of.Size())
		}
		if a.nested > 0 {
			size *= math.Pow(size/float64(valueBytes), float64(a.nested))
		}
		bytes += size * float64(len(operand.of.Elements())+len(operand.of.Fields()))
	}
	return bytes
}

func (a *apply) expand(rows *record.Batch) {
	run := &a.engine.dryRun
	for _, operand := range a.operands {
		row, order, elements, fields := rows.Row(operand.row), &rows.Orders[operand.row], operand.of.Elements(), operand.of.Fields()
		if run.active {
			run.count(len(elements) + len(fields))
		}
		for n := 0; n < len(elements) && !run.over; n++ {
			a.give(row, order.Child(n), value.Bigint(int64(n)), elements[n])
		}
		for n := 0; n < len(fields) && !run.over; n++ {
			a.give(row, order.Child(n), value.Text(fields[n].Name), fields[n].Value)
		}
		if a.op.Outer && len(elements)+len(fields) == 0 {
			a.give(row, order.Child(0), value.Null, value.Null)
		}
	}
}

func (a *apply) operand(row *plan.Row) (value.Value, error) {
	name, want := "GetArrayElements", value.KindArray
	if a.op.Record {
		name, want = "GetRecordProperties", value.KindRecord
	}
	of, err := evaluate(&a.op.Of, row)
	if err == nil && !of.IsNull() && of.Kind() != want {
		err = fmt.Errorf("%s needs a value of type %s, not the %s %.60s", name, want, of.Kind(), of)
	}
	return of, err
}

func (a *apply) give(row []value.Value, order record.RowOrder, name, v value.Value) {
	a.put(row...)
	a.put(name, v)
	a.finish(order)
}
