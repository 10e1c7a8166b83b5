package analytic

import (
	"slices"

	"tidemark/internal/function"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/aggregate"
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
		return &aggregateHistory{aggregate.NewTwoStacks(c.accumulators)}
	default:
		return anomalyHistory{c.NewDetector()}
	}
}

// lagHistory holds the last few candidates, for LAG and LAST.
type lagHistory struct {
	recent container.Queue[container.Timer[value.Value]]
}

func (h *lagHistory) observe(c *analyticCall, row *plan.Row, order *record.RowOrder, candidate bool) (value.Value, error) {
	back := max(c.Offset, 1)
	result, found := value.Null, h.recent.Len() == back && h.recent.At(0).At >= order.Time-c.Duration
	if found {
		result = h.recent.At(0).Item
	}
	if candidate {
		current, err := operator.Evaluate(&c.Value, row)
		if err != nil {
			return value.Null, err
		}
		if h.recent.Len() == back {
			h.recent.Pop()
		}
		h.recent.Push(container.Timer[value.Value]{At: order.Time, Item: current.Clone()})
		if c.Offset == 0 {
			return current, nil
		}
	}
	if !found && c.Default != nil {
		return operator.Evaluate(c.Default, row)
	}
	return result, nil
}

func (h *lagHistory) merge(c *analyticCall, older history) {
	both := slices.Concat(older.(*lagHistory).recent.All(), h.recent.All())
	container.SortByTime(both)
	h.recent = container.Queue[container.Timer[value.Value]]{Items: both[max(len(both)-max(c.Offset, 1), 0):]}
}

func (h *lagHistory) release(*analyticCall) {}

func (h *lagHistory) save(_ *analyticCall, e *state.Encoder) {
	e.Len(h.recent.Len())
	for _, entry := range h.recent.All() {
		e.Time(entry.At)
		e.Value(entry.Item)
	}
}

func (h *lagHistory) load(_ *analyticCall, d *state.Decoder) {
	for range d.Len() {
		h.recent.Push(container.Timer[value.Value]{At: d.Time(), Item: d.Value()})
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
type aggregateHistory struct{ stacks aggregate.TwoStacks }

func (h *aggregateHistory) observe(c *analyticCall, row *plan.Row, order *record.RowOrder, candidate bool) (value.Value, error) {
	h.stacks.Evict(c.accumulators, order.Time-c.Duration-value.Tick)
	if candidate {
		if err := c.accumulators.Prepare(row, 0); err != nil {
			return value.Null, err
		}
		h.stacks.Add(c.accumulators, order)
	}
	return h.stacks.Result(&c.accumulators.Calls[0], c.scratch)
}

func (h *aggregateHistory) merge(c *analyticCall, older history) {
	h.stacks.Merge(c.accumulators, &older.(*aggregateHistory).stacks)
}

func (h *aggregateHistory) release(c *analyticCall)                { h.stacks.Release(c.accumulators) }
func (h *aggregateHistory) save(c *analyticCall, e *state.Encoder) { h.stacks.Save(c.accumulators, e) }

func (h *aggregateHistory) load(c *analyticCall, d *state.Decoder) {
	h.release(c)
	h.stacks = aggregate.LoadTwoStacks(c.accumulators, d)
}

// anomalyHistory holds a detector's model.
type anomalyHistory struct{ detector function.Detector }

func (h anomalyHistory) observe(c *analyticCall, row *plan.Row, order *record.RowOrder, candidate bool) (value.Value, error) {
	if !candidate {
		return value.Null, nil
	}
	x, err := operator.Evaluate(&c.Value, row)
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

func (h *lagHistory) size() int {
	size := container.ObjectBytes(h) + container.SliceBytes(h.recent.Items)
	for _, entry := range h.recent.All() {
		size += container.Allocated(entry.Item.ContentSize())
	}
	return size
}

func (h *firstHistory) size() int { return container.ObjectBytes(h) }

func (h *aggregateHistory) size() int {
	return container.ObjectBytes(h) + container.SliceBytes(h.stacks.Panes.Items)
}

func (h anomalyHistory) size() int { return container.ObjectBytes(&h) + h.detector.Size() }
