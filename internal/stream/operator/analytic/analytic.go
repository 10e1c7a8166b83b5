// Package analytic runs the functions that have an OVER clause: LAG, LAST, ISFIRST, aggregates and anomaly detection.
//
// It takes rows in time order and emits each with one more column for each call. A call keeps a history for each
// PARTITION BY key, and forgets it once the key has had no row for the call's duration.
package analytic

import (
	"cmp"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/aggregate"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// analytic adds the columns of the functions that have an OVER clause.
type analytic struct {
	*operator.Collector
	calls []*analyticCall
}

// analyticCall keeps one function's history for each PARTITION BY key.
type analyticCall struct {
	*plan.AnalyticCall
	accumulators *aggregate.Accumulators // for an aggregate
	scratch      aggregate.ID
	partitions   operator.KeyedState[history]
	key          operator.Key
}

// Build builds the operator.
func Build(op *plan.Analytic, out *operator.Collector) ([]operator.Input, operator.Stateful) {
	return operator.InOrder(op, out, newAnalytic(op, out))
}

func newAnalytic(op *plan.Analytic, out *operator.Collector) *analytic {
	a := &analytic{Collector: out}
	for i := range op.Calls {
		call := &analyticCall{AnalyticCall: &op.Calls[i], partitions: operator.NewKeyedState[history](op.Calls[i].Duration)}
		if call.Kind == plan.AggregateOver {
			call.accumulators = aggregate.NewAccumulators([]plan.AggregateCall{call.Aggregate})
			call.scratch = call.accumulators.Acquire()
		}
		a.calls = append(a.calls, call)
	}
	return a
}

func (a *analytic) Take(_ int, values []value.Value, order *record.RowOrder) {
	row := a.Reading(values, order)
	a.Put(values...)
	var failure error
	for _, call := range a.calls {
		v, err := call.evaluate(row, order)
		failure = cmp.Or(failure, err)
		a.Put(v)
	}
	if failure != nil {
		a.Abandon()
		a.Fail(values, order, failure)
		return
	}
	a.Finish(*order)
}

func (c *analyticCall) evaluate(row *plan.Row, order *record.RowOrder) (value.Value, error) {
	candidate := true
	err := c.key.Read(c.Keys, row)
	if err == nil && c.When != nil {
		candidate, err = c.When.Holds(row)
	}
	if err != nil {
		return value.Null, err
	}
	p := c.partitions.ByKey[string(c.key.Bytes)]
	if p == nil {
		p = c.partitions.Add(&operator.KeyState[history]{Key: string(c.key.Bytes), Last: order.Time, State: c.newHistory()})
	}
	p.Last = order.Time
	return p.State.observe(c, row, order, candidate)
}

func (a *analytic) Expire(now value.Time) {
	for _, c := range a.calls {
		c.partitions.Expire(now, func(h *history) { (*h).release(c) })
	}
}

func (a *analytic) Due() value.Time {
	due := value.Never
	for _, c := range a.calls {
		due = min(due, c.partitions.Due())
	}
	return due
}

func (a *analytic) Save(w state.Writer) {
	for i, c := range a.calls {
		c.partitions.Save(w.Part(i), func(h *history, e *state.Encoder) { (*h).save(c, e) })
	}
}

func (a *analytic) Load(r state.Reader) {
	for i, c := range a.calls {
		c.partitions.Load(r.Part(i), &c.key, func(h *history, d *state.Decoder) {
			*h = c.newHistory()
			(*h).load(c, d)
		}, func(newer, older *history) { (*newer).merge(c, *older) })
	}
}

func (a *analytic) Size() (size int) {
	for _, c := range a.calls {
		if size += container.ObjectBytes(c) + c.partitions.Size(func(h *history) int { return (*h).size() }); c.accumulators != nil {
			size += c.accumulators.Size()
		}
	}
	return size
}

func (a *analytic) Items() (items int) {
	for _, c := range a.calls {
		if items += len(c.partitions.ByKey); c.accumulators != nil {
			items += c.accumulators.Items()
		}
	}
	return items
}

func (a *analytic) RowKeys() (keys []*operator.Key) {
	for _, call := range a.calls {
		keys = append(keys, &call.key)
	}
	return keys
}
