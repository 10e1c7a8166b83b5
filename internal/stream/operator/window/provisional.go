package window

import (
	"maps"
	"slices"

	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

func (h *hopping) EmitProvisional() {
	changed := map[string]bool{}
	for _, open := range h.ends.Entries {
		groups := &open.Item.groups
		for i := range groups.Entries {
			entry := &groups.Entries[i]
			if entry.Changed && h.overlaps() {
				changed[groups.Key(i)] = true
			} else if entry.Changed {
				h.emitGroup(groups.Key(i), entry.Group, open.At)
			}
			entry.Changed = false
		}
	}
	for _, k := range h.active {
		if k.changed {
			changed[k.key], k.changed = true, false
		}
	}
	if len(changed) > 0 {
		ends := slices.Sorted(maps.Keys(h.slices))
		for key := range changed {
			h.emitOpenWindows(key, ends)
		}
	}
	h.Flush()
}

// emitOpenWindows emits every open window that holds rows of the key. Ends lists the open slices.
func (h *hopping) emitOpenWindows(key string, ends []value.Time) {
	closed, hash := h.byKey[key], operator.HashKey(key)
	for end := h.Due(); ; {
		start := h.op.Start(end)
		total, found := h.newGroup(), false
		if closed != nil && closed.MergeAfter(h.accumulators, total.Id, start) {
			total.Spelling, found = closed.spellings.after(start), true
		}
		for len(ends) > 0 && ends[0] <= start {
			ends = ends[1:]
		}
		for i := 0; i < len(ends) && ends[i] <= end; i++ {
			if entry := h.slices[ends[i]].groups.Find(key, hash); entry != nil {
				h.mergeGroup(&total, entry.Group)
				found = true
			}
		}
		if found {
			h.emitGroup(key, total, end)
		}
		h.accumulators.Release(total.Id)
		if !found && len(ends) == 0 {
			return
		}
		if end = h.op.EndAfter(end); !found {
			end = max(end, h.op.EndFrom(ends[0]))
		}
	}
}

func (s *session) EmitProvisional() {
	for _, v := range s.byKey {
		if !v.changed {
			continue
		}
		for i := range v.provisional {
			s.Context.Provisional.Revisit(s.op, &v.provisional[i])
		}
		v.changed, v.provisional = false, v.provisional[:0]
		for bursts, running := v.bursts, v.running; len(bursts) > 0; {
			n, end, timeout := s.firstSession(bursts, running)
			var total groupList
			for i := range n {
				s.mergeGroups(&total, &bursts[i].groups)
			}
			s.emitGroups(v, &total, end)
			for _, named := range total.list {
				v.provisional = append(v.provisional, s.orderOf(named.key, end))
			}
			s.releaseGroups(&total)
			bursts, running = bursts[n:], timeout
		}
	}
	s.Flush()
}
