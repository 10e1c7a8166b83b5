package task

import (
	"context"
	"slices"
	"sync/atomic"

	"tidemark/internal/checkpoint"
	"tidemark/internal/value"
)

// journal is a task's write-ahead log. It holds ops, not records: Kafka already has those.
//
// Offsets alone would not make recovery exact, because results also depend on the order in which partitions were
// read and on the clock. Say that partition 1 is idle, with a window open until 12:01:
//
//  1. At 12:02 the task finds partition 1 quiet. That moves the watermark, and the window closes with a count of 9.
//  2. It appends "partition 1 was quiet at 12:02" to the journal, and only then writes the 9.
//  3. An event for that window turns up on partition 1, and the process is killed.
//  4. The next owner loads a checkpoint from 12:00. Reading freely, it would meet that event first and count 10.
//     It applies the journal instead, so it counts 9 again, and the event is late both times.
//
// Had the process been killed before the append, nothing would have been written, and 10 would be the one answer.
type journal interface {
	// record notes an op for the next entry.
	record(o op)
	// commit makes the ops so far durable. Nothing may leave the task until it has succeeded.
	commit() error
	// append writes an entry even if there is no new op, which proves that the task is still ours.
	append() error
	// barrier appends an entry that follows every write so far. See periodicCheckpointer.
	barrier() error
	// markStarted commits offsets to Kafka, once, so that a later owner can tell if Redis has lost the task's state.
	markStarted() error
}

// noJournal is the journal of a run that keeps no state.
type noJournal struct{}

func (noJournal) record(op)          {}
func (noJournal) commit() error      { return nil }
func (noJournal) append() error      { return nil }
func (noJournal) barrier() error     { return nil }
func (noJournal) markStarted() error { return nil }

// fencedJournal appends under a lease, so a task that has a new owner fails to commit, and never reaches its outputs.
// checkpoint.Lease has the timeline.
type fencedJournal struct {
	*scope
	lease        checkpoint.Lease
	readers      *readers
	partitioning *partitioning

	head    uint64 // the number of the last entry
	pending []op
	defined bool // an entry since the last checkpoint holds the job's definition
	marked  bool

	appended atomic.Uint64 // head, for the sinks, which write in the background
}

func (j *fencedJournal) record(o op) { j.pending = append(j.pending, o) }

func (j *fencedJournal) commit() error {
	if err := j.partitioning.checkKeys(); err != nil {
		return err
	}
	if len(j.pending) > 0 {
		if j.plan.Stateful && j.readers.role.emitsResults() {
			if err := j.partitioning.checkPartitions(); err != nil {
				return err
			}
		}
		if err := j.append(); err != nil {
			return err
		}
	}
	return j.markStarted()
}

func (j *fencedJournal) barrier() error {
	if err := j.partitioning.checkPartitions(); err != nil {
		return err
	}
	return j.append()
}

func (j *fencedJournal) append() error {
	if err := j.readers.role.checkBeforeAppend(); err != nil {
		return err
	}
	ops := j.pending
	if !j.defined && len(ops) > 0 {
		j.defined, ops = true, slices.Concat([]op{{kind: defineOp, name: string(j.spec.Definition)}}, ops)
	}
	var entry value.Encoder
	saveOps(ops, &entry)
	err := j.retry("writing the journal", func(ctx context.Context) error { return j.lease.Append(ctx, j.head+1, entry.Bytes) })
	if err == nil {
		j.head, j.pending = j.head+1, j.pending[:0]
		j.appended.Store(j.head)
	}
	return err
}

func (j *fencedJournal) markStarted() error {
	if j.marked {
		return nil
	}
	err := j.retry("committing the group's offsets", func(ctx context.Context) error {
		return j.deps.Group.Commit(ctx, j.readers.offsets())
	})
	j.marked = err == nil
	return err
}
