package window

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/operator/aggregate"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// slicer folds rows, in any order, into slices of time: stretches in which no window starts or ends.
// A row updates one slice, however many windows cover it.
type slicer struct {
	grouping
	slices map[value.Time]*slice // by end
	ends   container.Timers[*slice]
	recent [2]*slice // disorder makes rows alternate between neighbouring slices
	spare  []*slice
	// closing, if set, sees each slice before it is closed.
	closing func(*slice)

	staged     []stagedRow
	stagedKeys []byte
	touched    uint8 // keeps the compiler from dropping the reads ahead
}

// slice holds the groups of the rows stamped from first to last. A window that it closes is stamped end.
type slice struct {
	first, last, end value.Time
	groups           operator.GroupTable
}

const maxSpareSlices = 2

func newSlicer(op *plan.Window, out *operator.Collector) slicer {
	return slicer{grouping: newGrouping(op, out), slices: map[value.Time]*slice{}}
}

// stagedRow is a row on its way into a slice.
type stagedRow struct {
	order    *record.RowOrder
	groups   *operator.GroupTable
	keyEnd   int
	hash     uint32
	spelling operator.Spelling
	id       aggregate.ID
}

func (s *slicer) Push(rows *record.Batch) {
	for i := range rows.Orders {
		order := &rows.Orders[i]
		if !s.read(rows.Row(i), order, len(s.staged)) {
			continue
		}
		if into := s.sliceAt(order.Time); into != nil {
			s.stagedKeys = append(s.stagedKeys, s.key.Bytes...)
			s.staged = append(s.staged, stagedRow{
				order: order, groups: &into.groups, keyEnd: len(s.stagedKeys), hash: operator.HashKey(s.key.View()), spelling: s.key.Spelling,
			})
		}
		if len(s.staged) == operator.StagedRows {
			s.foldStaged()
		}
	}
	s.foldStaged()
}

func (s *slicer) foldStaged() {
	staged, touched, keyStart := s.staged, uint8(0), 0
	for i := range staged {
		touched += staged[i].groups.Touch(staged[i].hash)
	}
	for i := range staged {
		row := &staged[i]
		entry, added := row.groups.Enter(value.UnsafeText(s.stagedKeys[keyStart:row.keyEnd]).Text(), row.hash)
		if added {
			entry.Group = s.newGroup()
		}
		entry.Changed, entry.Spelling = true, entry.Spelling.And(row.spelling)
		row.id, keyStart = entry.Id, row.keyEnd
	}
	for i := range s.accumulators.Calls {
		a := &s.accumulators.Calls[i]
		for n := range staged {
			a.Add(staged[n].id, a.Args(n), staged[n].order)
		}
	}
	s.staged, s.stagedKeys, s.touched = staged[:0], s.stagedKeys[:0], touched
}

// sliceAt finds or starts the slice that holds t. It is nil in a gap between windows.
func (s *slicer) sliceAt(t value.Time) *slice {
	for _, recent := range &s.recent {
		if recent != nil && recent.first <= t && t <= recent.last {
			return recent
		}
	}
	shift := s.shift()
	start, end := s.bounds(t + shift)
	if t+shift <= start {
		return nil
	}
	found := s.slices[end]
	if found == nil {
		if last := len(s.spare) - 1; last >= 0 {
			found, s.spare = s.spare[last], s.spare[:last]
		} else {
			found = &slice{}
		}
		found.first, found.last, found.end = start+value.Tick-shift, end-shift, end
		s.slices[end] = found
		s.ends.Add(end, found)
	}
	s.recent = [2]*slice{found, s.recent[0]}
	return found
}

// shift is what to add to a row's time so that its slice is (start, end].
func (s *slicer) shift() value.Time {
	if s.op.IncludesStart && s.op.Kind == plan.Hopping {
		return value.Tick
	}
	return 0
}

// bounds gives the first slice (start, end] that ends at or after t.
func (s *slicer) bounds(t value.Time) (start, end value.Time) {
	if s.op.Kind == plan.Snapshot {
		return t - value.Tick, t
	}
	return s.op.Slice(t)
}

// closeFirst hands the earliest slice's groups to take, which then owns their accumulators, and drops the slice.
func (s *slicer) closeFirst(take func(from *slice, key string, entry *operator.TableEntry)) {
	closed := s.ends.Pop()
	if s.closing != nil {
		s.closing(closed)
	}
	for i := range closed.groups.Entries {
		take(closed, closed.groups.Key(i), &closed.groups.Entries[i])
	}
	delete(s.slices, closed.end)
	s.recent = [2]*slice{}
	if len(s.spare) < maxSpareSlices {
		closed.groups.Reset()
		s.spare = append(s.spare, closed)
	}
}

// mergeSaved reads a group and adds it to the slice that holds t.
func (s *slicer) mergeSaved(t value.Time, d *state.Decoder) {
	saved := s.loadGroup(d)
	key, into := s.key.View(), s.sliceAt(t)
	if into == nil {
		s.accumulators.Release(saved.Id)
		return
	}
	entry, added := into.groups.Enter(key, operator.HashKey(key))
	if entry.Changed = true; added {
		entry.Group = saved
		return
	}
	s.mergeGroup(&entry.Group, saved)
	s.accumulators.Release(saved.Id)
}

func (s *slicer) saveEntry(key string, saved operator.Group, e *state.Encoder) {
	e.Text(key)
	s.saveGroup(saved, e)
}

// saveSlices lists every slice in every segment, each with the groups that belong there. If most of those lists would be
// empty, as when each key has a segment, it lists a slice once for each of its groups instead.
func (s *slicer) saveSlices(w state.Writer) {
	if len(w) > 1 && len(s.ends.Entries)*len(w) > s.accumulators.Items() {
		w.List(func() {
			for _, open := range s.ends.Entries {
				groups := &open.Item.groups
				for i := range groups.Entries {
					e := w.Item(groups.Key(i))
					e.Time(open.Item.last)
					e.Len(1)
					s.saveEntry(groups.Key(i), groups.Entries[i].Group, e)
				}
			}
		})
		return
	}
	for _, e := range w {
		e.Len(len(s.ends.Entries))
	}
	for _, open := range s.ends.Entries {
		groups := &open.Item.groups
		for _, e := range w {
			e.Time(open.Item.last)
		}
		w.List(func() {
			for i := range groups.Entries {
				s.saveEntry(groups.Key(i), groups.Entries[i].Group, w.Item(groups.Key(i)))
			}
		})
	}
}

func (s *slicer) loadSlices(r state.Reader) {
	for d := range r.List() {
		last := d.Time()
		for range d.Len() {
			s.mergeSaved(last, d)
		}
	}
}

func (s *slicer) Size() int {
	size := s.accumulators.Size() + container.MapBytes(s.slices, cap(s.ends.Entries)) + container.SliceBytes(s.ends.Entries) + container.SliceBytes(s.staged)
	for _, open := range s.ends.Entries {
		size += container.ObjectBytes(open.Item) + open.Item.groups.Size()
	}
	for _, spare := range s.spare {
		size += container.ObjectBytes(spare) + spare.groups.Size()
	}
	return size
}
