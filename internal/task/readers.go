package task

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// caughtUpFor is how long the broker's word that a partition is at its end stands without being repeated.
const caughtUpFor = 3 * time.Second

// partitionReader is the task's position in one partition, and the chunk that it has in hand.
type partitionReader struct {
	opened    op
	next      int64
	finished  bool
	lastEpoch position // from the last epochOp
	marks     []op     // what the clock did to its events; see marks.go

	held       *source.Chunk
	unread     record.Events // what is left of held
	end        int64
	caughtUpAt time.Time  // zero while there is more to read
	progress   value.Time // how far in event time it has come
}

func (reader *partitionReader) partition() record.InputPartition { return reader.opened.partition }

func (reader *partitionReader) caughtUp(now time.Time) bool {
	return now.Sub(reader.caughtUpAt) < caughtUpFor
}

func (reader *partitionReader) hold(chunk *source.Chunk) {
	reader.held, reader.unread, reader.end = chunk, chunk.Events, chunk.End
}

func (reader *partitionReader) release() {
	if reader.held != nil && reader.held.Release != nil {
		reader.held.Events.Spoil()
		reader.held.Release()
	}
	reader.held, reader.unread = nil, record.Events{}
}

func (reader *partitionReader) finish() {
	reader.finished = true
	reader.release()
}

// readers holds a task's partition readers, and chooses which of them to read.
type readers struct {
	*scope
	log  source.Log
	role role

	all      []*partitionReader
	expected []op                    // a receiver's expectOps
	cuts     []op                    // what earlier revisions have written
	scratch  []record.InputPartition // for wanted
}

func (r *readers) of(partition record.InputPartition) *partitionReader {
	if i := slices.IndexFunc(r.all, func(reader *partitionReader) bool { return reader.partition() == partition }); i >= 0 {
		return r.all[i]
	}
	return nil
}

func (r *readers) offsets() map[record.InputPartition]int64 {
	offsets := map[record.InputPartition]int64{}
	for _, reader := range r.all {
		offsets[reader.partition()] = reader.next
	}
	return offsets
}

func (r *readers) add(reader *partitionReader) {
	r.all = append(r.all, reader)
	r.role.open(reader)
	r.startReading(reader)
}

func (r *readers) expect(o op) {
	r.expected = append(r.expected, o)
	r.engine.Open(o.partition, false)
}

func (r *readers) close() {
	for _, reader := range r.all {
		reader.release()
	}
	r.log.Close()
}

// nextChunk gives nil if no chunk comes before the first of the deadlines that are set.
func (r *readers) nextChunk(deadlines ...time.Time) (*source.Chunk, error) {
	// Replay may have left part of a chunk.
	if i := slices.IndexFunc(r.all, func(reader *partitionReader) bool { return reader.held != nil }); i >= 0 {
		return r.all[i].held, nil
	}
	now, wait := time.Now(), tick
	for _, due := range deadlines {
		if !due.IsZero() {
			wait = min(wait, max(due.Sub(now), time.Millisecond))
		}
	}
	chunk, err := r.log.Next(r.running, r.wanted(now), wait)
	if r.running.Err() != nil {
		err = nil
	}
	return chunk, err
}

func (r *readers) knows(partition record.InputPartition) bool {
	return r.of(partition) != nil || slices.ContainsFunc(r.expected, func(o op) bool { return o.partition == partition })
}

// wanted lists the partitions worth reading: the one furthest behind in time that has more to give, and the
// caught-up ones behind it. A partition that is ahead waits, so memory does not grow with the backlog; the
// partition that holds the watermark is always read, so the waiting ends.
func (r *readers) wanted(now time.Time) []record.InputPartition {
	if r.role.readsEvents() {
		for _, reader := range r.all {
			_, reader.progress = r.engine.PartitionTimes(reader.partition())
		}
	}
	slices.SortFunc(r.all, func(a, b *partitionReader) int {
		return cmp.Or(cmp.Compare(a.progress, b.progress), cmp.Compare(a.next, b.next), cmp.Compare(a.partition().Code(), b.partition().Code()))
	})
	r.scratch = r.scratch[:0]
	for _, reader := range r.all {
		if reader.finished {
			continue
		}
		if r.scratch = append(r.scratch, reader.partition()); !reader.caughtUp(now) {
			break
		}
	}
	return r.scratch
}

// readTo feeds a partition's messages before offset. On replay they may come in other chunks than at first.
func (r *readers) readTo(reader *partitionReader, offset int64, now value.Time) error {
	for reader.next < offset {
		if reader.held == nil {
			chunk, err := r.log.Next(r.running, []record.InputPartition{reader.partition()}, time.Second)
			if err != nil {
				return err
			}
			if chunk == nil {
				r.publish(time.Now())
				continue
			}
			if reader.hold(chunk); chunk.QuietAt != 0 && chunk.Next < offset {
				return retry.Permanent(fmt.Errorf("%s now ends at offset %d, but the job had read it up to %d: the broker lost records; %s",
					r.describe(reader.partition()), chunk.Next, offset, resetAdvice))
			}
		}
		events := reader.unread
		if reader.held.Next > offset {
			events, reader.unread = events.Split(offset)
		}
		if err := r.checkEpoch(reader, offset, events); err != nil {
			return err
		}
		r.unsaved = true
		if err := r.feed(reader, events, min(reader.held.Next, offset), now); err != nil {
			return err
		}
		if reader.next = max(reader.next, min(reader.held.Next, offset)); reader.next >= reader.held.Next {
			reader.release()
		}
	}
	return nil
}

func (s *scope) inputName(partition record.InputPartition) string {
	return InputName(s.plan, partition.Input)
}

func (s *scope) sourceOf(partition record.InputPartition) string {
	return PartitionStatus{Input: s.inputName(partition), Topic: s.plan.Topics[partition.Topic]}.Source()
}

func (s *scope) describe(partition record.InputPartition) string {
	return fmt.Sprintf("partition %d of input %s", partition.Partition, s.sourceOf(partition))
}
