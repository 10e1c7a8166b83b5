package stream

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// history is what one analytic function remembers of one partition.
type history interface {
	// observe gives the function's value for a row, and remembers the row if it is a candidate.
	observe(c *analyticCall, row *plan.Row, order *record.RowOrder, candidate bool) (value.Value, error)
	// merge takes over an older history of the same function.
	merge(c *analyticCall, older history)
	release(c *analyticCall)
	size() int
	save(c *analyticCall, e *state.Encoder)
	load(c *analyticCall, d *state.Decoder)
}

func (c *analyticCall) newHistory() history {
	switch c.Kind {
	case plan.Lag:
		return &lagHistory{}
	case plan.IsFirst:
		return &firstHistory{interval: value.Beginning}
	case plan.AggregateOver:
		return &aggregateHistory{newSpan(c.pool)}
	default:
		return anomalyHistory{c.NewDetector()}
	}
}

// lagHistory holds the last few candidates, for LAG and LAST.
type lagHistory struct{ recent queue[timer[value.Value]] }

func (h *lagHistory) observe(c *analyticCall, row *plan.Row, order *record.RowOrder, candidate bool) (value.Value, error) {
	back := max(c.Offset, 1)
	result, found := value.Null, h.recent.len() == back && h.recent.at(0).at >= order.Time-c.Duration
	if found {
		result = h.recent.at(0).item
	}
	if candidate {
		current, err := evaluate(&c.Value, row)
		if err != nil {
			return value.Null, err
		}
		if h.recent.len() == back {
			h.recent.pop()
		}
		h.recent.push(timer[value.Value]{order.Time, current.Clone()})
		if c.Offset == 0 {
			return current, nil
		}
	}
	if !found && c.Default != nil {
		return evaluate(c.Default, row)
	}
	return result, nil
}

func (h *lagHistory) merge(c *analyticCall, older history) {
	both := slices.Concat(older.(*lagHistory).recent.all(), h.recent.all())
	sortByTime(both)
	h.recent = queue[timer[value.Value]]{items: both[max(len(both)-max(c.Offset, 1), 0):]}
}

func (h *lagHistory) release(*analyticCall) {}

func (h *lagHistory) save(_ *analyticCall, e *state.Encoder) {
	e.Len(h.recent.len())
	for _, entry := range h.recent.all() {
		e.Time(entry.at)
		e.Value(entry.item)
	}
}

func (h *lagHistory) load(_ *analyticCall, d *state.Decoder) {
	for range d.Len() {
		h.recent.push(timer[value.Value]{d.Time(), d.Value()})
	}
}

// firstHistory holds the end of the last interval that had a candidate.
type firstHistory struct{ interval value.Time }

func (h *firstHistory) observe(c *analyticCall, _ *plan.Row, order *record.RowOrder, candidate bool) (value.Value, error) {
	t := order.Time
	if c.IncludesStart {
		t += value.Tick
	}
	if !candidate || t <= h.interval {
		return value.Bigint(0), nil
	}
	h.interval = t.CeilTo(c.Duration, 0)
	return value.Bigint(1), nil
}

func (h *firstHistory) merge(_ *analyticCall, older history) {
	h.interval = max(h.interval, older.(*firstHistory).interval)
}

func (h *firstHistory) release(*analyticCall)                  {}
func (h *firstHistory) save(_ *analyticCall, e *state.Encoder) { e.Time(h.interval) }
func (h *firstHistory) load(_ *analyticCall, d *state.Decoder) { h.interval = d.Time() }

// aggregateHistory holds the candidates within the duration.
type aggregateHistory struct{ span span }

func (h *aggregateHistory) observe(c *analyticCall, row *plan.Row, order *record.RowOrder, candidate bool) (value.Value, error) {
	h.span.evict(c.pool, order.Time-c.Duration-value.Tick)
	if candidate {
		if err := c.pool.prepare(row, 0); err != nil {
			return value.Null, err
		}
		h.span.add(c.pool, order)
	}
	return h.span.result(&c.pool.aggregates[0], c.scratch)
}

func (h *aggregateHistory) merge(c *analyticCall, older history) {
	h.span.merge(c.pool, &older.(*aggregateHistory).span)
}

func (h *aggregateHistory) release(c *analyticCall)                { h.span.release(c.pool) }
func (h *aggregateHistory) save(c *analyticCall, e *state.Encoder) { h.span.save(c.pool, e) }

func (h *aggregateHistory) load(c *analyticCall, d *state.Decoder) {
	h.release(c)
	h.span = loadSpan(c.pool, d)
}

// anomalyHistory holds a detector's model.
type anomalyHistory struct{ detector function.Detector }

func (h anomalyHistory) observe(c *analyticCall, row *plan.Row, order *record.RowOrder, candidate bool) (value.Value, error) {
	if !candidate {
		return value.Null, nil
	}
	x, err := evaluate(&c.Value, row)
	if err != nil || x.IsNull() {
		return value.Null, err
	}
	return h.detector.Observe(x.Float(), order.Time, order.Time-c.Duration), nil
}

// merge keeps the newer model, since a model depends on the order of all that it has seen.
func (h anomalyHistory) merge(*analyticCall, history) {}

func (h anomalyHistory) release(*analyticCall)                  {}
func (h anomalyHistory) save(_ *analyticCall, e *state.Encoder) { h.detector.Save(&e.Encoder) }
func (h anomalyHistory) load(_ *analyticCall, d *state.Decoder) { h.detector.Load(&d.Decoder) }
