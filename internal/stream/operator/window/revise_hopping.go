package window

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"tidemark/internal/plan"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/aggregate"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// revisedHopping keeps a copy of each slice that a tumbling, hopping or snapshot window closes. A late row changes one
// group of one slice, and the windows that cover that slice are folded again for that key alone.
type revisedHopping struct {
	*hopping
	packer packer
	closed []*closedSlice // in order
	groups int            // packed in those
	buffer []byte

	archive archive
}

func (h *hopping) keeping() revisable { return newRevisedHopping(h) }

func newRevisedHopping(h *hopping) *revisedHopping {
	r := &revisedHopping{hopping: h, packer: packer{grouping: &h.grouping}}
	h.closing = r.keep
	return r
}

func (r *revisedHopping) stopKeeping() { r.closing = nil }

func (r *revisedHopping) keep(open *slice) {
	c := r.closedAt(open.end)
	c.packed = r.buffer[:0]
	for i := range open.groups.Entries {
		r.packer.pack(c, open.groups.Key(i), open.groups.Entries[i].Group)
	}
	r.buffer, c.packed, r.groups = c.packed, slices.Clone(c.packed), r.groups+c.count
}

// closedAfter is the position of the first closed slice that ends after t.
func (r *revisedHopping) closedAfter(t value.Time) int {
	return sort.Search(len(r.closed), func(i int) bool { return r.closed[i].end > t })
}

// closedAt finds or adds a closed slice.
func (r *revisedHopping) closedAt(end value.Time) *closedSlice {
	i := r.closedAfter(end - value.Tick)
	r.archive.unweighed++
	if i == len(r.closed) || r.closed[i].end != end {
		r.closed = slices.Insert(r.closed, i, &closedSlice{end: end})
	}
	return r.closed[i]
}

// endFrom and start are those of plan.Window, for a snapshot window too.
func (r *revisedHopping) endFrom(t value.Time) value.Time {
	if r.op.Kind == plan.Snapshot {
		return t
	}
	return r.op.EndFrom(t)
}

func (r *revisedHopping) start(end value.Time) value.Time {
	if r.op.Kind == plan.Snapshot {
		return end - value.Tick
	}
	return r.op.Start(end)
}

func (r *revisedHopping) paneOf(t value.Time) (pane, firstResult value.Time, ok bool) {
	t += r.shift()
	start, end := r.bounds(t)
	return end, r.endFrom(end), t > start
}

func (r *revisedHopping) editOpen(e *edit) {
	into := r.sliceAt(e.time)
	if into == nil {
		return
	}
	if e.removes {
		r.removeOpen(&into.groups, e.key)
		return
	}
	entry, added := into.groups.Enter(e.key, operator.HashKey(e.key))
	if !added && e.replaces {
		r.accumulators.Release(entry.Id)
	}
	if entry.Changed = true; added || e.replaces {
		entry.Group = r.newGroup()
	}
	r.mergeGroup(&entry.Group, e.group)
}

// removeOpen makes the table anew, since it has no way to delete.
func (r *revisedHopping) removeOpen(groups *operator.GroupTable, key string) {
	var others operator.GroupTable
	for i := range groups.Entries {
		if other := groups.Key(i); other != key {
			entry, _ := others.Enter(other, operator.HashKey(other))
			entry.Group = groups.Entries[i].Group
		} else {
			r.accumulators.Release(groups.Entries[i].Id)
		}
	}
	*groups = others
}

func (r *revisedHopping) correct(edits []edit, closedTo, at value.Time) {
	var late []edit
	for _, e := range edits {
		var firstResult value.Time
		if e.pane, firstResult, _ = r.paneOf(e.time); firstResult < closedTo {
			late = append(late, e)
		} else {
			r.editOpen(&e)
		}
	}
	// Overlapping windows are corrected key by key. Others go pane by pane, so that each is read from disk only once.
	overlaps := r.overlaps()
	apart := func(a, b *edit) int {
		if overlaps {
			return strings.Compare(a.key, b.key)
		}
		return cmp.Or(cmp.Compare(a.pane, b.pane), strings.Compare(a.key, b.key))
	}
	slices.SortFunc(late, func(a, b edit) int { return cmp.Or(apart(&a, &b), cmp.Compare(a.pane, b.pane)) })
	for len(late) > 0 {
		own := late[:leading(late, func(e *edit) bool { return apart(e, &late[0]) == 0 })]
		r.correctKey(own, closedTo, at)
		if late = late[len(own):]; !overlaps && len(late) > 0 && late[0].pane != own[0].pane {
			r.spillIfOver()
		}
	}
}

// correctKey applies edits to the closed slices of one key, in order of time.
func (r *revisedHopping) correctKey(edits []edit, closedTo, at value.Time) {
	r.retractAt(at)
	r.emitCovering(edits, closedTo)
	for i := range edits {
		r.packer.editClosed(r.closedAt(edits[i].pane), &edits[i])
	}
	r.addAt(at)
	r.emitCovering(edits, closedTo)
	if last, next := &edits[len(edits)-1], r.endFrom(closedTo); r.overlaps() && last.pane > r.start(next) {
		r.refill(last.key, next)
	}
}

// emitCovering emits a key's row for each window before closedTo that covers one of its edits.
func (r *revisedHopping) emitCovering(edits []edit, closedTo value.Time) {
	key := edits[0].key
	k, done := newKeyPanes(r.accumulators, key, operator.AnySpelling), value.Beginning
	for i := range edits {
		pane := edits[i].pane
		for end := r.endFrom(max(pane, done+value.Tick)); end < closedTo && r.start(end) < pane; end = r.endFrom(end + value.Tick) {
			k.Evict(r.accumulators, r.start(end))
			r.absorbClosed(k, max(done, r.start(end)), end)
			if done = end; !k.Empty() {
				r.emit(key, k.spellings.after(r.start(end)), end, func(a *aggregate.Call) (value.Value, error) { return k.Result(a, r.scratch) })
			}
		}
	}
	k.Release(r.accumulators)
}

// absorbClosed gives k its groups in the closed slices that end in (after, last].
func (r *revisedHopping) absorbClosed(k *keyPanes, after, last value.Time) {
	r.recall(after, last)
	for i := r.closedAfter(after); i < len(r.closed) && r.closed[i].end <= last; i++ {
		if group, found := r.packer.unpack(r.closed[i], k.key); found {
			k.Absorb(r.accumulators, r.closed[i].end, group.Id)
			k.spellings.note(r.closed[i].end, group.Spelling)
		}
	}
}

// refill makes anew the panes that a key has for the open windows, of which the first ends at next.
func (r *revisedHopping) refill(key string, next value.Time) {
	fresh := newKeyPanes(r.accumulators, key, operator.AnySpelling)
	r.absorbClosed(fresh, r.start(next), next)
	fresh.changed, r.nextEnd = true, next
	if k := r.byKey[key]; k != nil {
		k.Release(r.accumulators)
		*k = *fresh
	} else {
		r.byKey[key], r.active = fresh, append(r.active, fresh)
	}
}

func (r *revisedHopping) forget(floor value.Time) {
	if floor <= 0 || len(r.closed)+len(r.archive.files) == 0 {
		return
	}
	last := value.Never
	if floor < value.MaxTime {
		last = r.start(r.endFrom(floor))
	}
	r.archive.forget(last)
	r.dropClosed(r.closedAfter(last))
}

// dropClosed lets go of the first n closed slices.
func (r *revisedHopping) dropClosed(n int) {
	r.archive.unweighed += n
	for _, c := range r.closed[:n] {
		r.packer.release(c)
		r.groups -= c.count
	}
	clear(r.closed[:n])
	if r.closed = r.closed[n:]; len(r.closed) == 0 {
		r.closed, r.buffer = nil, nil
	}
}

func (r *revisedHopping) saveClosed(w state.Writer) {
	for _, e := range w {
		e.Len(len(r.closed))
	}
	for _, c := range r.closed {
		for _, e := range w {
			e.Time(c.end)
		}
		w.List(func() { r.packer.save(c, w) })
	}
}

func (r *revisedHopping) loadClosed(from state.Reader) {
	for d := range from.List() {
		c := r.closedAt(d.Time())
		r.groups, c.index = r.groups-c.count, nil
		for range d.Len() {
			group := r.loadGroup(d)
			r.packer.pack(c, r.key.View(), group)
			r.accumulators.Release(group.Id)
		}
		r.groups += c.count
	}
}

func (r *revisedHopping) Items() int { return r.hopping.Items() + r.groups }

func (r *revisedHopping) Size() int {
	return r.hopping.Size() + container.SliceBytes(r.buffer) + container.SliceBytes(r.archive.files) + r.closedBytes()
}

func (r *revisedHopping) closedBytes() int {
	size := container.SliceBytes(r.closed)
	for _, c := range r.closed {
		size += c.size()
	}
	return size
}
