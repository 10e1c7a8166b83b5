package window

import (
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// hopping is the tumbling, hopping and snapshot windows. Where windows do not overlap, a slice is a window.
// Otherwise each closed slice becomes a pane of each of its keys, which every window that covers it then shares.
type hopping struct {
	slicer
	byKey   map[string]*keyPanes
	active  []*keyPanes
	nextEnd value.Time // while any key is active
}

func newHopping(op *plan.Window, out *operator.Collector) *hopping {
	return &hopping{slicer: newSlicer(op, out), byKey: map[string]*keyPanes{}}
}

func (h *hopping) overlaps() bool { return h.op.Overlaps() }

// Due is the end of the next window that has a row.
func (h *hopping) Due() value.Time {
	switch {
	case len(h.active) > 0:
		return h.nextEnd
	case h.overlaps() && len(h.slices) > 0:
		return h.op.EndFrom(h.ends.Next())
	default:
		return h.ends.Next()
	}
}

// Advance is where a window closes: once the watermark is past its end, its rows are emitted.
func (h *hopping) Advance(watermark value.Time) {
	for end := h.Due(); end < watermark; end = h.Due() {
		// Later operators drain after each window, so that a long advance is never held whole.
		h.Collector.Advance(end)
		if h.overlaps() {
			h.closeOverlapping(end)
			continue
		}
		h.closeFirst(func(_ *slice, key string, entry *operator.TableEntry) {
			h.emitGroup(key, entry.Group, end)
			h.accumulators.Release(entry.Id)
		})
	}
	h.Collector.Advance(watermark)
}

func (h *hopping) closeOverlapping(end value.Time) {
	for h.ends.Next() <= end {
		h.closeFirst(h.absorb)
	}
	kept := h.active[:0]
	for _, k := range h.active {
		if k.Evict(h.accumulators, h.op.Start(end)); k.Empty() {
			k.Release(h.accumulators)
			delete(h.byKey, k.key)
			continue
		}
		h.emitPanes(k, end)
		kept = append(kept, k)
	}
	clear(h.active[len(kept):])
	h.active, h.nextEnd = kept, h.op.EndAfter(end)
}

func (h *hopping) absorb(from *slice, key string, entry *operator.TableEntry) {
	k := h.byKey[key]
	if k == nil {
		k = newKeyPanes(h.accumulators, strings.Clone(key), entry.Spelling)
		h.byKey[k.key], h.active = k, append(h.active, k)
	}
	k.Absorb(h.accumulators, from.end, entry.Id)
	k.spellings.note(from.end, entry.Spelling)
	k.changed = k.changed || entry.Changed
}

func (h *hopping) Save(w state.Writer) {
	h.saveSlices(w)
	for _, e := range w {
		e.Time(h.nextEnd)
	}
	w.List(func() {
		for _, k := range h.active {
			k.save(h.accumulators, w.Item(k.key))
		}
	})
}

func (h *hopping) Load(r state.Reader) {
	stopRevising(r, &h.grouping, h.keeping)
	h.loadSlices(r)
	for _, d := range r {
		h.nextEnd = max(h.nextEnd, d.Time())
	}
	for d := range r.List() {
		if k, merged := h.loadKeyPanes(h.byKey, d); !merged {
			k.changed, h.active = true, append(h.active, k)
		}
	}
}

func (h *hopping) Size() int {
	size := h.slicer.Size() + container.MapBytes(h.byKey, cap(h.active)) + container.SliceBytes(h.active)
	for _, k := range h.active {
		size += k.size()
	}
	return size
}
