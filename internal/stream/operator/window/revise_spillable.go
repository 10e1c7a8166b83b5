package window

import (
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// This file makes a reviser an operator.Divisible. What it keeps for late rows ends silently once floor has passed it.

func (r *reviser) Continue(from operator.Stateful) {
	earlier := from.(interface{ itself() *reviser }).itself()
	r.floor, r.closedTo, r.lastChange = max(r.floor, earlier.floor), max(r.closedTo, earlier.closedTo), max(r.lastChange, earlier.lastChange)
	if earlier.members != nil && r.members == nil {
		r.members = newMembers(r.grouping, r.revisable)
	}
}

func (r *reviser) itself() *reviser { return r }

// keptUntil is when the watermark lets go of what only the results up to a time need.
func (g *grouping) keptUntil(result value.Time) value.Time {
	return result + min(g.op.Revising().Within, value.MaxTime)
}

func (r *reviser) Deadlines(visit func(string, value.Time, bool)) {
	r.revisable.Deadlines(visit)
	for i := range r.pending.rows {
		row := &r.pending.rows[i]
		if r.grouping.Context.CorrectsAtOnce {
			visit(r.grouping.ownerOf(row), value.Beginning-value.Tick, true) // before any watermark
		} else {
			visit(r.grouping.ownerOf(row), row.order.Time, true)
		}
	}
	if r.members == nil {
		return
	}
	r.members.each(func(row *lateRow) {
		_, firstResult, _ := r.paneOf(row.order.Timestamp())
		visit(r.grouping.ownerOf(row), r.grouping.keptUntil(firstResult), false)
	})
}

func (r *revisedHopping) Deadlines(visit func(string, value.Time, bool)) {
	r.hopping.Deadlines(visit)
	for _, c := range r.closed {
		until := r.keptUntil(c.end + r.op.Longest())
		for r.packer.from.Bytes = c.packed; len(r.packer.from.Bytes) > 0; r.packer.skipGroup() {
			visit(r.packer.nextKey(), until, false)
		}
		for key := range c.edited {
			visit(key, until, false)
		}
	}
}

func (r *revisedSession) Deadlines(visit func(string, value.Time, bool)) {
	r.session.Deadlines(visit)
	for _, h := range r.histories {
		last := h.runningBefore(len(h.closed))
		for all := (value.Decoder{Bytes: h.packed}); len(all.Bytes) > 0; all.Blob() {
			last = all.Time()
		}
		visit(h.key, r.keptUntil(last), false)
	}
}
