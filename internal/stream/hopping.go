package stream

import (
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// hopping is the tumbling, hopping and snapshot windows. Where windows do not overlap, a slice is a window.
// Otherwise each closed slice joins its key's span, which every window that covers it then shares.
type hopping struct {
	slicer
	spans   map[string]*keySpan
	active  []*keySpan
	nextEnd value.Time // while any key is active
}

func newHopping(op *plan.Window, out *outlet) *hopping {
	return &hopping{slicer: newSlicer(op, out), spans: map[string]*keySpan{}}
}

func (h *hopping) overlaps() bool { return h.op.Kind == plan.Hopping && h.op.Size > h.op.Hop }

// due is the end of the next window that has a row.
func (h *hopping) due() value.Time {
	switch {
	case len(h.active) > 0:
		return h.nextEnd
	case h.overlaps() && len(h.slices) > 0:
		return h.ends.next().CeilTo(h.op.Hop, h.op.Offset)
	default:
		return h.ends.next()
	}
}

func (h *hopping) advance(watermark value.Time) {
	for end := h.due(); end < watermark; end = h.due() {
		// Later steps drain after each window, so that a long advance is never held whole.
		h.outlet.advance(end)
		if h.overlaps() {
			h.closeOverlapping(end)
			continue
		}
		h.closeFirst(func(_ *slice, key string, entry *tableEntry) {
			h.giveGroup(key, entry.group, end)
			h.pool.release(entry.cell)
		})
	}
	h.outlet.advance(watermark)
}

func (h *hopping) closeOverlapping(end value.Time) {
	for h.ends.next() <= end {
		h.closeFirst(h.absorb)
	}
	kept := h.active[:0]
	for _, k := range h.active {
		if k.evict(h.pool, end-h.op.Size); k.empty() {
			k.release(h.pool)
			delete(h.spans, k.key)
			continue
		}
		h.giveSpan(k, end)
		kept = append(kept, k)
	}
	clear(h.active[len(kept):])
	h.active, h.nextEnd = kept, end+h.op.Hop
}

func (h *hopping) absorb(from *slice, key string, entry *tableEntry) {
	k := h.spans[key]
	if k == nil {
		k = newKeySpan(h.pool, strings.Clone(key), entry.spelling)
		h.spans[k.key], h.active = k, append(h.active, k)
	}
	k.absorb(h.pool, from.end, entry.cell)
	k.spellings.note(from.end, entry.spelling)
	k.changed = k.changed || entry.changed
}

func (h *hopping) save(w state.Writer) {
	h.slicer.save(w)
	for _, e := range w {
		e.Time(h.nextEnd)
	}
	w.List(func() {
		for _, k := range h.active {
			k.save(h.pool, w.Item(k.key))
		}
	})
}

func (h *hopping) load(r state.Reader) {
	h.slicer.load(r)
	for _, d := range r {
		h.nextEnd = max(h.nextEnd, d.Time())
	}
	for d := range r.List() {
		if k, merged := h.loadKeySpan(h.spans, d); !merged {
			k.changed, h.active = true, append(h.active, k)
		}
	}
}
