package stream

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// slicer folds rows, in any order, into slices of time: stretches in which no window starts or ends.
// A row updates one slice, however many windows cover it.
type slicer struct {
	grouping
	slices map[value.Time]*slice // by end
	ends   timers[*slice]
	recent [2]*slice // disorder makes rows alternate between neighbouring slices
	spare  []*slice

	staged     []stagedRow
	stagedKeys []byte
	touched    uint8 // keeps the compiler from dropping the reads ahead
}

// slice holds the groups of the rows stamped from first to last. A window that it closes is stamped end.
type slice struct {
	first, last, end value.Time
	groups           groupTable
}

const maxSpareSlices = 2

func newSlicer(op *plan.Window, out *outlet) slicer {
	return slicer{grouping: newGrouping(op, out), slices: map[value.Time]*slice{}}
}

// stagedRow is a row on its way into a slice.
type stagedRow struct {
	order    *record.RowOrder
	groups   *groupTable
	keyEnd   int
	hash     uint32
	spelling spelling
	cell     cell
}

// stagedRows is how many rows go through each stage of a fold together. In a short loop the processor
// waits for many cache misses at once, and with many keys those are most of the cost.
const stagedRows = 64

func (s *slicer) push(rows *record.Batch) {
	for i := range rows.Orders {
		order := &rows.Orders[i]
		if !s.read(rows.Row(i), order, len(s.staged)) {
			continue
		}
		if into := s.sliceAt(order.Time); into != nil {
			s.stagedKeys = append(s.stagedKeys, s.key.Bytes...)
			s.staged = append(s.staged, stagedRow{
				order: order, groups: &into.groups, keyEnd: len(s.stagedKeys), hash: hashKey(s.key.text()), spelling: s.key.spelling,
			})
		}
		if len(s.staged) == stagedRows {
			s.foldStaged()
		}
	}
	s.foldStaged()
}

func (s *slicer) foldStaged() {
	staged, touched, keyStart := s.staged, uint8(0), 0
	for i := range staged {
		touched += staged[i].groups.touch(staged[i].hash)
	}
	for i := range staged {
		row := &staged[i]
		entry, added := row.groups.enter(value.UnsafeText(s.stagedKeys[keyStart:row.keyEnd]).Text(), row.hash)
		if added {
			entry.group = s.newGroup()
		}
		entry.changed, entry.spelling = true, entry.spelling.and(row.spelling)
		row.cell, keyStart = entry.cell, row.keyEnd
	}
	for i := range s.pool.aggregates {
		a := &s.pool.aggregates[i]
		for n := range staged {
			a.Add(staged[n].cell, a.args(n), staged[n].order)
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
	shift := value.Time(0)
	if s.op.IncludesStart && s.op.Kind == plan.Hopping {
		shift = value.Tick
	}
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
		s.ends.add(end, found)
	}
	s.recent = [2]*slice{found, s.recent[0]}
	return found
}

// bounds gives the first slice (start, end] that ends at or after t.
func (s *slicer) bounds(t value.Time) (start, end value.Time) {
	op := s.op
	if op.Kind == plan.Snapshot {
		return t - value.Tick, t
	}
	windowEnd := t.CeilTo(op.Hop, op.Offset)
	if op.Size <= op.Hop {
		return windowEnd - op.Size, windowEnd
	}
	windowStart := t.CeilTo(op.Hop, op.Offset-op.Size)
	return max(windowEnd, windowStart) - op.Hop, min(windowEnd, windowStart)
}

// closeFirst hands the earliest slice's groups to take, which then owns their cells, and drops the slice.
func (s *slicer) closeFirst(take func(from *slice, key string, entry *tableEntry)) {
	closed := s.ends.pop()
	for i := range closed.groups.entries {
		take(closed, closed.groups.key(i), &closed.groups.entries[i])
	}
	delete(s.slices, closed.end)
	s.recent = [2]*slice{}
	if len(s.spare) < maxSpareSlices {
		closed.groups.reset()
		s.spare = append(s.spare, closed)
	}
}

// mergeSaved reads a group and adds it to the slice that holds t.
func (s *slicer) mergeSaved(t value.Time, d *state.Decoder) {
	saved := s.loadGroup(d)
	key, into := s.key.text(), s.sliceAt(t)
	if into == nil {
		s.pool.release(saved.cell)
		return
	}
	entry, added := into.groups.enter(key, hashKey(key))
	if entry.changed = true; added {
		entry.group = saved
		return
	}
	s.mergeGroup(&entry.group, saved)
	s.pool.release(saved.cell)
}

func (s *slicer) saveEntry(key string, saved group, e *state.Encoder) {
	e.Text(key)
	s.saveGroup(saved, e)
}

// save lists every slice in every segment, each with the groups that belong there.
func (s *slicer) save(w state.Writer) {
	for _, e := range w {
		e.Len(len(s.ends.entries))
	}
	for _, open := range s.ends.entries {
		groups := &open.item.groups
		for _, e := range w {
			e.Time(open.item.last)
		}
		w.List(func() {
			for i := range groups.entries {
				s.saveEntry(groups.key(i), groups.entries[i].group, w.Item(groups.key(i)))
			}
		})
	}
}

func (s *slicer) load(r state.Reader) {
	for d := range r.List() {
		last := d.Time()
		for range d.Len() {
			s.mergeSaved(last, d)
		}
	}
}
