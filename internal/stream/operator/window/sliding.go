package window

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// sliding emits a group's row at each instant at which one of its events enters or leaves.
type sliding struct {
	grouping
	byKey   map[string]*keyPanes
	leaving container.Timers[*keyPanes] // each group once, no later than its oldest event leaves
	entered []*keyPanes                 // the groups with an event at instant, whose rows wait for the rest of that instant
	instant value.Time
}

func newSliding(op *plan.Window, out *operator.Collector) *sliding {
	return &sliding{grouping: newGrouping(op, out), byKey: map[string]*keyPanes{}}
}

func (s *sliding) Take(_ int, row []value.Value, order *record.RowOrder) {
	if !s.read(row, order, 0) {
		return
	}
	k := s.byKey[string(s.key.Bytes)]
	if k == nil {
		k = newKeyPanes(s.accumulators, string(s.key.Bytes), s.key.Spelling)
		s.byKey[k.key] = k
		s.leaving.Add(order.Time+s.op.Size, k)
	}
	if !k.changed {
		k.changed = true
		s.entered, s.instant = append(s.entered, k), order.Time
	}
	k.spellings.note(order.Time, s.key.Spelling)
	k.Add(s.accumulators, order)
}

func (s *sliding) Expire(now value.Time) {
	if len(s.entered) > 0 && s.instant < now {
		for _, k := range s.entered {
			k.changed = false
			s.emitAt(k, s.instant)
		}
		s.entered = s.entered[:0]
	}
	for at := s.leaving.Next(); at < now; at = s.leaving.Next() {
		k := s.leaving.First()
		if k.emittedAt != at {
			s.emitAt(k, at)
		}
		if k.Empty() {
			k.Release(s.accumulators)
			delete(s.byKey, s.leaving.Pop().key)
		} else {
			s.leaving.Postpone(k.Panes.At(0).End + s.op.Size)
		}
	}
}

func (s *sliding) emitAt(k *keyPanes, at value.Time) {
	if k.Evict(s.accumulators, at-s.op.Size); !k.Empty() {
		k.emittedAt = at
		s.emitPanes(k, at)
	}
}

func (s *sliding) Due() value.Time {
	if len(s.entered) > 0 {
		return s.instant
	}
	return s.leaving.Next()
}

func (s *sliding) Save(w state.Writer) {
	for _, e := range w {
		e.Time(s.instant)
	}
	w.List(func() {
		for _, entry := range s.leaving.Entries {
			e := w.Item(entry.Item.key)
			entry.Item.save(s.accumulators, e)
			e.Time(entry.At)
			e.Bool(entry.Item.changed)
		}
	})
}

func (s *sliding) Load(r state.Reader) {
	for _, d := range r {
		s.instant = max(s.instant, d.Time())
	}
	sooner := map[*keyPanes]value.Time{}
	for d := range r.List() {
		k, merged := s.loadKeyPanes(s.byKey, d)
		if at := d.Time(); !merged {
			s.leaving.Add(at, k)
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
	entries := s.leaving.Entries
	s.leaving.Entries = nil
	for _, entry := range entries {
		if at, found := sooner[entry.Item]; found {
			entry.At = min(entry.At, at)
		}
		s.leaving.Add(entry.At, entry.Item)
	}
}

func (s *sliding) Size() int {
	size := s.accumulators.Size() + container.MapBytes(s.byKey, cap(s.leaving.Entries)) + container.SliceBytes(s.leaving.Entries) + container.SliceBytes(s.entered)
	for _, entry := range s.leaving.Entries {
		size += entry.Item.size()
	}
	return size
}
