package stream

import (
	"fmt"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Under Rules.Revise, an event behind its partition's watermark keeps its own time. It travels as a change that takes
// effect at that watermark (see record.RowOrder.AddedAt), so it breaks no promise to the operators or the shuffle.
// Stateless operators see its own time, and windows correct their results; package window says how.

// Settled gives rules for a run that ends, whose results need not be prompt. They keep and set aside the same events,
// but hold the watermark back for as long as a result could be revised, so each is written once and none is corrected.
func (r Rules) Settled() Rules {
	if r.LateArrival != value.Never {
		r.LateArrival += r.ReviseWithin
	}
	r.OutOfOrder, r.ReviseWithin = r.OutOfOrder+r.ReviseWithin, 0
	return r
}

// admitLate gives the time at which an event takes effect, or the reason why it is too late to revise anything.
func (in *input) admitLate(c *partitionWatermark, t, arrival value.Time) (value.Time, record.Reason) {
	rules := in.engine.config.Rules
	switch {
	case t >= c.watermark:
		return t, ""
	case t >= c.watermark-rules.ReviseWithin:
		in.stats.Revised++
		return c.watermark, ""
	case arrival != record.NoStamp && arrival-t > rules.Settled().LateArrival:
		return t, record.Late
	default:
		return t, record.OutOfOrder
	}
}

func (in *input) explainTooLate(c *partitionWatermark, own value.Time) string {
	return fmt.Sprintf("its time %s is before %s, the earliest that can still be revised (revise_within)", own, c.watermark-in.engine.config.Rules.ReviseWithin)
}

// markLate makes changes of the rows that admitLate moved.
func markLate(orders []record.RowOrder) {
	for i := range orders {
		if order := &orders[i]; order.Moved != 0 {
			at := order.Time
			order.Time, order.Moved = order.OwnTime(), 0
			*order = order.AddedAt(at)
		}
	}
}

// markRebuilt tells the revising windows whether the state that they are about to save was rebuilt for a new revision.
func (e *Engine) markRebuilt(rebuilt bool) {
	if e.graph == nil {
		return
	}
	for _, held := range e.graph.stateful {
		if window, revises := held.Stateful.(interface{ MarkRebuilt(bool) }); revises {
			window.MarkRebuilt(rebuilt)
		}
	}
}

// revised reports whether an output's rows are results that late events correct. Only the corrections then wait in its
// sorter to be netted: a first result has nothing to cancel, and a provisional one must not wait.
func (o *output) revised() bool { return o.updates.Within > 0 && !o.updates.Running }

func (b *outputBuffer) holdChange(rows *record.Batch, i int) {
	b.sorter.Add(len(b.layouts)-1, &record.Batch{Width: rows.Width, Values: rows.Row(i), Orders: rows.Orders[i : i+1]})
}
