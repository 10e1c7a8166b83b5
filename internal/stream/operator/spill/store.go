package spill

import (
	"slices"

	"tidemark/internal/stream/container"
	"tidemark/internal/stream/operator"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// maxBuffered bounds the records that wait to be written, and with them the pause of a checkpoint.
const maxBuffered = 16 << 20

// store maps ids to records. New ones gather in a buffer, which becomes a run in each key group when it is full.
type store struct {
	account *operator.Account
	flags   byte                    // of its runs
	groups  [state.KeyGroups][]*run // oldest first
	now     value.Time              // every deadline before this has been dealt with

	buffer   []byte
	buffered places // where each id's newest record starts
	timers   container.Timers[uint64]

	onDisk, indexBytes int
	// No run has a timer before runsDue, and none is wholly over before runsEnd.
	runsDue, runsEnd value.Time
	merging          merging
	writer           runWriter
	block            []byte
}

func newStore(account *operator.Account, flags byte) *store {
	return &store{account: account, flags: flags, now: value.Beginning, runsDue: value.Never, runsEnd: value.Never}
}

func groupOf(id uint64) int { return int(id >> 56) }

// get gives an id's record, which has no state if there is none. It is valid until the next call.
func (s *store) get(id uint64) keyRecord {
	if at, found := s.buffered.get(id); found {
		return firstRecord(s.buffer[at:])
	}
	bits := bitsOf(id)
	for _, r := range slices.Backward(s.groups[groupOf(id)]) {
		if !r.filter.mayHold(id, &bits) {
			continue
		}
		if found, ok := r.find(s.account, id, &s.block); ok {
			return found
		}
	}
	return keyRecord{id: id}
}

func (s *store) put(r *keyRecord) {
	s.buffered.put(r.id, len(s.buffer))
	if s.buffer = r.append(s.buffer); r.emits {
		s.timers.Add(r.deadline, r.id)
	}
}

func (s *store) bufferBytes() int {
	return len(s.buffer) + s.buffered.bytes() + timerBytes*len(s.timers.Entries)
}

func (s *store) size() int { return s.indexBytes + s.bufferBytes() }

func (s *store) due() value.Time { return min(s.runsDue, s.timers.Next()) }

// popDue visits ids whose timers are before now, until visit reports false. A record may have changed since it set one.
func (s *store) popDue(now value.Time, visit func(id uint64) bool) {
	for s.timers.Next() < now {
		if !visit(s.timers.Pop()) {
			return
		}
	}
	if s.runsDue >= now {
		return
	}
	next := value.Never
	for _, runs := range &s.groups {
		for _, r := range runs {
			for r.timers.nextDue < now {
				if !visit(r.popTimer(s.account)) {
					return
				}
			}
			next = min(next, r.timers.nextDue)
		}
	}
	s.runsDue = next
}

// settle notes that no timer before now is left, and drops the runs that are over. Only a group's oldest can go, or
// the records that it replaced would come back.
func (s *store) settle(now value.Time) {
	if s.now = now; s.runsEnd >= now {
		return
	}
	s.runsEnd = value.Never
	for group, runs := range &s.groups {
		for len(runs) > 0 && runs[0].last < now {
			s.drop(runs[0])
			runs = slices.Delete(runs, 0, 1)
		}
		if s.groups[group] = runs; len(runs) > 0 {
			s.runsEnd = min(s.runsEnd, runs[0].last)
		}
	}
}

// tidy writes the buffer if it is full, and merges runs.
func (s *store) tidy() {
	if s.account.Hold(s.size()); s.bufferBytes() > min(s.account.Share(), maxBuffered) {
		s.flush()
	}
	tidy(&s.merging, s.groups[:], s.merge)
}

func (s *store) flush() {
	before := s.onDisk
	for group, places := range s.buffered.byGroup() {
		s.writer.begin(s.flags, 0)
		for _, p := range places {
			r := firstRecord(s.buffer[p.after-1:])
			s.writeLive(&r, len(s.groups[group]) == 0)
		}
		s.finishRun(group)
	}
	s.buffered.reset()
	s.buffer, s.timers.Entries = s.buffer[:0], s.timers.Entries[:0]
	s.merging.wrote(s.onDisk - before)
}

// writeLive makes a deletion of a record that is over, and leaves deletions out of a group's oldest run.
func (s *store) writeLive(r *keyRecord, oldest bool) {
	if !r.emits && r.deadline < s.now {
		r.state = nil
	}
	if !oldest || len(r.state) > 0 {
		s.writer.add(r)
	}
}

// merge makes one of a group's runs from that position on, and gives its size.
func (s *store) merge(group, from int) int {
	all, size := s.read(s.groups[group][from:])
	for _, r := range s.groups[group][from:] {
		s.drop(r)
	}
	s.groups[group] = slices.Delete(s.groups[group], from, len(s.groups[group]))
	s.writer.begin(s.flags, size)
	s.account.Check(mergeRuns(all, func(r *keyRecord) { s.writeLive(r, from == 0) }))
	return s.finishRun(group)
}

func (s *store) read(runs []*run) (all [][]byte, size int) {
	for _, r := range runs {
		all, size = append(all, s.account.Read(r.File)), size+r.Size()
	}
	return all, size
}

// finishRun makes what was written a group's newest run, unless it is empty, and gives its size.
func (s *store) finishRun(group int) int {
	if len(s.writer.ids) == 0 {
		return 0
	}
	data := s.writer.finish()
	s.account.Check(s.write(group, data))
	if cap(data) > maxBuffered/4 {
		s.writer = runWriter{}
	}
	return len(data)
}

// write copies a run to the disk, as a group's newest.
func (s *store) write(group int, data []byte) error {
	if !s.add(group, s.account.Write(data), partsOf(data)) {
		return value.ErrCorrupt
	}
	return nil
}

// add makes a file a group's newest run, if it is a run of this store's kind.
func (s *store) add(group int, file state.File, read readPart) bool {
	r := openRun(file, s.flags, read)
	if r == nil {
		return false
	}
	s.groups[group] = append(s.groups[group], r)
	s.onDisk, s.indexBytes = s.onDisk+r.Size(), s.indexBytes+r.indexBytes
	s.runsDue, s.runsEnd = min(s.runsDue, r.timers.nextDue), min(s.runsEnd, r.last)
	return true
}

func (s *store) drop(r *run) {
	s.onDisk, s.indexBytes = s.onDisk-r.Size(), s.indexBytes-r.indexBytes
	s.account.Free(r.File)
}

// drain gives the state of every key, and frees the runs.
func (s *store) drain() (keys []state.Segment) {
	s.flush()
	for _, runs := range &s.groups {
		all, _ := s.read(runs)
		var err error
		keys, err = appendKeys(keys, all)
		s.account.Check(err)
		for _, r := range runs {
			s.drop(r)
		}
	}
	return keys
}

// appendKeys appends a segment for each key that the runs of one group hold.
func appendKeys(keys []state.Segment, runs [][]byte) ([]state.Segment, error) {
	err := mergeRuns(runs, func(r *keyRecord) {
		if len(r.state) > 0 {
			keys = append(keys, state.Segment{Bytes: r.state})
		}
	})
	return keys, err
}
