// Package stateless has the operators that keep nothing between batches: filter, projection, APPLY and UNION.
// Each emits its rows before Push returns, and has nothing to save.
package stateless

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
)

type filter struct {
	*operator.Collector
	op *plan.Filter
}

// BuildFilter builds a WHERE or HAVING.
func BuildFilter(op *plan.Filter, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	return []operator.Input{&filter{out, op}}, nil
}

// Push passes the batch on as it is when every row holds, which is the usual case.
func (f *filter) Push(rows *record.Batch) {
	allKept := true
	for i := range rows.Orders {
		row, order := rows.Row(i), &rows.Orders[i]
		holds, err := f.op.Where.Holds(f.Reading(row, order))
		if err != nil {
			f.Fail(row, order, err)
		}
		switch kept := holds && err == nil; {
		case kept && !allKept:
			f.Rows.Append(row, *order)
		case !kept && allKept:
			allKept = false
			f.Put(rows.Values[:i*rows.Width]...)
			f.Rows.Orders = append(f.Rows.Orders, rows.Orders[:i]...)
		}
	}
	if allKept {
		f.Collector.Push(rows)
	} else {
		f.Flush()
	}
}

func (*filter) Stateless() {}
