package window

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// Partials is the sender's half of a repartitioned window. It folds rows into slices as the window would, so that
// one partial aggregate crosses the shuffle in place of many rows.
type Partials struct {
	slicer
	late lateFilter
}

// NewPartials makes an empty one. Strict keeps '7' apart from 7.
func NewPartials(op *plan.Window, out *operator.Collector, strict bool) *Partials {
	p := &Partials{slicer: newSlicer(op, out)}
	p.key.Strict = strict
	return p
}

// PushInTime folds the rows that have come in time, and gives back the late ones until the next call. Each of those
// takes effect at a time of its own, which a partial aggregate could not carry.
func (p *Partials) PushInTime(rows *record.Batch) (late *record.Batch) {
	return p.late.passInTime(rows, p.Push)
}

// Empty reports whether there is nothing to drain.
func (p *Partials) Empty() bool { return len(p.slices) == 0 }

// SliceEnd is the end of the first slice that ends at or after t.
func (p *Partials) SliceEnd(t value.Time) value.Time {
	_, end := p.bounds(t)
	return end
}

// Drain writes out every group and forgets it: a time within its slice, and then what MergePartial reads.
// Route says where a group goes, given its keys.
func (p *Partials) Drain(route func(keys []value.Value) *state.Encoder) {
	keys := make([]value.Value, len(p.op.Keys))
	for !p.Empty() {
		p.closeFirst(func(from *slice, key string, entry *operator.TableEntry) {
			p.keys.Bytes = value.UnsafeBytes(key)
			for i := range keys {
				keys[i] = p.keys.Value()
			}
			e := route(keys)
			e.Time(from.last)
			p.saveEntry(key, entry.Group, e)
			p.accumulators.Release(entry.Id)
		})
	}
}

// MergePartial is the receiver's half: it adds a drained group to the slice that holds t.
func (h *hopping) MergePartial(t value.Time, d *state.Decoder) { h.mergeSaved(t, d) }
