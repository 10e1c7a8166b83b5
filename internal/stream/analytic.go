package stream

import (
	"cmp"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// analytic adds the columns of the functions that have an OVER clause.
type analytic struct {
	*outlet
	calls []*analyticCall
}

// analyticCall keeps one function's history for each PARTITION BY key.
type analyticCall struct {
	*plan.AnalyticCall
	pool       *pool // for an aggregate
	scratch    cell
	partitions keyed[history]
	key        rowKey
}

func newAnalytic(op *plan.Analytic, out *outlet) *analytic {
	a := &analytic{outlet: out}
	for i := range op.Calls {
		call := &analyticCall{AnalyticCall: &op.Calls[i], partitions: newKeyed[history](op.Calls[i].Duration)}
		if call.Kind == plan.AggregateOver {
			call.pool = newPool([]plan.AggregateCall{call.Aggregate})
			call.scratch = call.pool.acquire()
		}
		a.calls = append(a.calls, call)
	}
	return a
}

func (a *analytic) take(_ int, values []value.Value, order *record.RowOrder) {
	row := a.reading(values, order)
	a.put(values...)
	var failure error
	for _, call := range a.calls {
		v, err := call.evaluate(row, order)
		failure = cmp.Or(failure, err)
		a.put(v)
	}
	if failure != nil {
		a.abandon()
		a.fail(values, order, failure)
		return
	}
	a.finish(*order)
}

func (c *analyticCall) evaluate(row *plan.Row, order *record.RowOrder) (value.Value, error) {
	candidate := true
	err := c.key.read(c.Keys, row)
	if err == nil && c.When != nil {
		candidate, err = c.When.Holds(row)
	}
	if err != nil {
		return value.Null, err
	}
	p := c.partitions.byKey[string(c.key.Bytes)]
	if p == nil {
		p = c.partitions.add(&keyState[history]{key: string(c.key.Bytes), last: order.Time, state: c.newHistory()})
	}
	p.last = order.Time
	return p.state.observe(c, row, order, candidate)
}

func (a *analytic) expire(now value.Time) {
	for _, c := range a.calls {
		c.partitions.expire(now, func(h *history) { (*h).release(c) })
	}
}

func (a *analytic) due() value.Time {
	due := value.Never
	for _, c := range a.calls {
		due = min(due, c.partitions.due())
	}
	return due
}

func (a *analytic) save(w state.Writer) {
	for i, c := range a.calls {
		c.partitions.save(w.Part(i), func(h *history, e *state.Encoder) { (*h).save(c, e) })
	}
}

func (a *analytic) load(r state.Reader) {
	for i, c := range a.calls {
		c.partitions.load(r.Part(i), &c.key, func(h *history, d *state.Decoder) {
			*h = c.newHistory()
			(*h).load(c, d)
		}, func(newer, older *history) { (*newer).merge(c, *older) })
	}
}
