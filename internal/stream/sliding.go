package stream

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// sliding gives a group's row at each instant at which one of its events enters or leaves.
type sliding struct {
	grouping
	spans   map[string]*keySpan
	leaving timers[*keySpan] // each group once, no later than its oldest event leaves
	entered []*keySpan       // the groups with an event at instant, whose rows wait for the rest of that instant
	instant value.Time
}

func newSliding(op *plan.Window, out *outlet) *sliding {
	return &sliding{grouping: newGrouping(op, out), spans: map[string]*keySpan{}}
}

func (s *sliding) take(_ int, row []value.Value, order *record.RowOrder) {
	if !s.read(row, order, 0) {
		return
	}
	k := s.spans[string(s.key.Bytes)]
	if k == nil {
		k = newKeySpan(s.pool, string(s.key.Bytes), s.key.spelling)
		s.spans[k.key] = k
		s.leaving.add(order.Time+s.op.Size, k)
	}
	if !k.changed {
		k.changed = true
		s.entered, s.instant = append(s.entered, k), order.Time
	}
	k.spellings.note(order.Time, s.key.spelling)
	k.add(s.pool, order)
}

func (s *sliding) expire(now value.Time) {
	if len(s.entered) > 0 && s.instant < now {
		for _, k := range s.entered {
			k.changed = false
			s.giveAt(k, s.instant)
		}
		s.entered = s.entered[:0]
	}
	for at := s.leaving.next(); at < now; at = s.leaving.next() {
		k := s.leaving.first()
		if k.givenAt != at {
			s.giveAt(k, at)
		}
		if k.empty() {
			k.release(s.pool)
			delete(s.spans, s.leaving.pop().key)
		} else {
			s.leaving.postpone(k.parts.at(0).end + s.op.Size)
		}
	}
}

func (s *sliding) giveAt(k *keySpan, at value.Time) {
	if k.evict(s.pool, at-s.op.Size); !k.empty() {
		k.givenAt = at
		s.giveSpan(k, at)
	}
}

func (s *sliding) due() value.Time {
	if len(s.entered) > 0 {
		return s.instant
	}
	return s.leaving.next()
}

func (s *sliding) save(w state.Writer) {
	for _, e := range w {
		e.Time(s.instant)
	}
	w.List(func() {
		for _, entry := range s.leaving.entries {
			e := w.Item(entry.item.key)
			entry.item.save(s.pool, e)
			e.Time(entry.at)
			e.Bool(entry.item.changed)
		}
	})
}

func (s *sliding) load(r state.Reader) {
	for _, d := range r {
		s.instant = max(s.instant, d.Time())
	}
	sooner := map[*keySpan]value.Time{}
	for d := range r.List() {
		k, merged := s.loadKeySpan(s.spans, d)
		if at := d.Time(); !merged {
			s.leaving.add(at, k)
		} else if earlier, found := sooner[k]; !found || at < earlier {
			sooner[k] = at
		}
		if d.Bool() && !k.changed {
			k.changed, s.entered = true, append(s.entered, k)
		}
	}
	if len(sooner) == 0 {
		return
	}
	entries := s.leaving.entries
	s.leaving.entries = nil
	for _, entry := range entries {
		if at, found := sooner[entry.item]; found {
			entry.at = min(entry.at, at)
		}
		s.leaving.add(entry.at, entry.item)
	}
}
