package stream

import (
	"cmp"

	"tidemark/internal/plan"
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
	partitions map[string]*partition
	expiring   timers[*partition] // each partition once, no later than it may be forgotten
	key        rowKey
}

type partition struct {
	key     string
	last    value.Time // of its newest row
	history history
}

const partitionBytes = 160

func newAnalytic(step *plan.Analytic, out *outlet) *analytic {
	a := &analytic{outlet: out}
	for i := range step.Calls {
		call := &analyticCall{AnalyticCall: &step.Calls[i], partitions: map[string]*partition{}}
		if call.Kind == plan.AggregateOver {
			call.pool = newPool([]plan.AggregateCall{call.Aggregate})
			call.scratch = call.pool.acquire()
		}
		a.calls = append(a.calls, call)
	}
	return a
}

func (a *analytic) take(_ int, values []value.Value, place *value.Place) {
	row := a.reading(values, place)
	a.put(values...)
	var failure error
	for _, call := range a.calls {
		v, err := call.evaluate(row, place)
		failure = cmp.Or(failure, err)
		a.put(v)
	}
	if failure != nil {
		a.abandon()
		a.fail(values, place, failure)
		return
	}
	a.finish(*place)
}

func (c *analyticCall) evaluate(row *plan.Row, place *value.Place) (value.Value, error) {
	candidate := true
	err := c.key.read(c.Keys, row)
	if err == nil && c.When != nil {
		candidate, err = c.When.Holds(row)
	}
	if err != nil {
		return value.Null, err
	}
	p := c.partitions[string(c.key.Bytes)]
	if p == nil {
		p = c.addPartition(string(c.key.Bytes), place.Time)
	}
	p.last = place.Time
	return p.history.observe(c, row, place, candidate)
}

func (c *analyticCall) addPartition(key string, last value.Time) *partition {
	p := &partition{key: key, last: last, history: c.newHistory()}
	c.partitions[key] = p
	c.expiring.add(last+c.Duration, p)
	return p
}

func (a *analytic) expire(now value.Time) {
	for _, c := range a.calls {
		for c.expiring.next() < now {
			if p := c.expiring.first(); p.last+c.Duration >= now {
				c.expiring.postpone(p.last + c.Duration)
			} else {
				p.history.release(c)
				delete(c.partitions, c.expiring.pop().key)
			}
		}
	}
}

func (a *analytic) due() value.Time {
	due := value.Never
	for _, c := range a.calls {
		for len(c.partitions) > 0 && c.expiring.next() < c.expiring.first().last+c.Duration {
			c.expiring.postpone(c.expiring.first().last + c.Duration)
		}
		due = min(due, c.expiring.next())
	}
	return due
}

func (a *analytic) size() int {
	size := 0
	for _, c := range a.calls {
		if len(c.partitions) > 0 {
			size += len(c.partitions) * (partitionBytes + c.expiring.first().history.size())
		}
		if c.pool != nil {
			size += c.pool.size()
		}
	}
	return size
}

func (a *analytic) save(e *value.Encoder) {
	for _, c := range a.calls {
		e.Len(len(c.expiring.entries))
		for _, entry := range c.expiring.entries {
			e.Text(entry.item.key)
			e.Time(entry.item.last)
			entry.item.history.save(c, e)
		}
	}
}

func (a *analytic) load(d *value.Decoder) {
	for _, c := range a.calls {
		for range d.Len() {
			c.addPartition(string(d.Blob()), d.Time()).history.load(c, d)
		}
	}
}
