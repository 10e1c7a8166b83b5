package task

import (
	"fmt"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
)

// An offset alone does not say what a task has read. Say that it reads to 200 and stops; a replica that has only 100
// records becomes leader, and the log grows to 500. Offset 200 is valid again, but 100 to 199 are records that the task
// never saw. The leader epoch tells the two logs apart, so an epochOp stores it with each position:
//
//   - The source checks the checkpoint's epoch with the leader before it gives a record.
//   - Replay checks the journal's epochs against the records that it reads again.
//
// A position with no epochOp, as from a broker that has no epochs, is not checked.

// position is an offset, and the epoch of the record before it.
type position struct {
	offset int64
	epoch  source.Epoch
}

func (p position) op(partition record.InputPartition) op {
	return op{kind: epochOp, partition: partition, offset: p.offset, end: int64(p.epoch)}
}

func positionOf(o op) position { return position{o.offset, source.Epoch(o.end)} }

// epochAt gives the epoch of the record before an offset, if that is what the last epochOp told.
func (reader *partitionReader) epochAt(offset int64) source.Epoch {
	if reader.lastEpoch.offset != offset {
		return 0
	}
	return reader.lastEpoch.epoch
}

// noteEpoch reports whether the held chunk, which is about to be read up to an offset, needs an epochOp.
func (reader *partitionReader) noteEpoch(offset int64) bool {
	at := position{offset, reader.held.Epoch}
	if at.epoch == 0 || at == reader.lastEpoch || offset <= reader.next && reader.held.QuietAt == 0 {
		return false
	}
	reader.lastEpoch = at
	return true
}

// applyEpoch opens the partition again if the journal has an epoch for the very offset at which it was opened without one.
func (r *readers) applyEpoch(o op) {
	reader := r.of(o.partition)
	changed := reader.lastEpoch != positionOf(o)
	if reader.lastEpoch = positionOf(o); changed && o.offset == reader.next {
		reader.release()
		r.startReading(reader)
	}
}

func (r *readers) startReading(reader *partitionReader) {
	brokers, ok := r.log.(source.Brokers)
	switch epoch := reader.epochAt(reader.next); {
	case reader.finished:
	case ok && epoch != 0:
		brokers.Resume(reader.partition(), reader.next, reader.opened.name, epoch)
	default:
		r.log.Open(reader.partition(), reader.next, reader.opened.name)
	}
}

// checkEpoch fails unless the held chunk's events before an offset are those that the journal read there.
func (r *readers) checkEpoch(reader *partitionReader, offset int64, events record.Events) error {
	was, is := reader.epochAt(offset), reader.held.Epoch
	if was == 0 || is == 0 || was == is || len(events.Messages) == 0 {
		return nil
	}
	return retry.Permanent(fmt.Errorf("%s was truncated to offset %d after the job had read up to %d: a replica that lacked those records became its leader; %s",
		r.describe(reader.partition()), events.Messages[0].Offset, offset, resetAdvice))
}

// epochOps gives the ops that a checkpoint keeps so that its offsets have their epochs.
func (r *readers) epochOps() (ops []op) {
	for _, reader := range r.all {
		if reader.epochAt(reader.next) != 0 {
			ops = append(ops, reader.lastEpoch.op(reader.partition()))
		}
	}
	return ops
}
