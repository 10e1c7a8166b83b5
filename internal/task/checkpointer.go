package task

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/stream/state"
)

const (
	// restFactor stretches the interval so that checkpoints take under a tenth of the running time.
	restFactor = 12
	// maxIdleEntries is how long the journal of a task that reads nothing grows before it is folded in.
	maxIdleEntries  = 30
	noteworthyBytes = 16 << 20
)

// checkpointer decides when a task's state is saved.
type checkpointer interface {
	start(now time.Time)
	// dueAt is when saveIfDue next has work, or zero for never.
	dueAt() time.Time
	saveIfDue(now time.Time) error
	// saveLast returns once everything is written and the state is stored.
	saveLast() error
	// wait returns once no save is under way.
	wait()
}

// noCheckpointer is the checkpointer of a run that keeps no state.
type noCheckpointer struct{}

func (noCheckpointer) start(time.Time)           {}
func (noCheckpointer) dueAt() time.Time          { return time.Time{} }
func (noCheckpointer) saveIfDue(time.Time) error { return nil }
func (noCheckpointer) saveLast() error           { return nil }
func (noCheckpointer) wait()                     {}

// periodicCheckpointer saves the state at an interval, in the background.
//
// A checkpoint drops the journal entries that it covers, so their rows can never be written again. It must therefore
// not outlive those rows, though Redis loses acknowledged writes in a failover. A failover loses only the latest
// writes, which makes this order safe:
//
//  1. Append entry 7, with the ops that give rows R.
//  2. Write R. With the rows, the sink stores a receipt: proof that this write happened.
//  3. Append entry 8, the barrier, even if it is empty.
//  4. Verify: each sink checks that its last receipt is still there.
//  5. Save a checkpoint that covers entry 8. The store refuses unless it has entry 8.
//
// If a failover loses R before 4, the receipt is gone with it, and Verify fails. If it loses R after 4, it also loses
// entry 8, which was written later, and Save fails. Either way the task restores, and writes R again. Without the
// barrier, a failover between 4 and 5 could lose R and keep entry 7, and the checkpoint would be accepted.
//
// On Redis Cluster the rows and the journal may be on shards that fail over apart, so there writes wait for replicas.
type periodicCheckpointer struct {
	*scope
	journal        *fencedJournal
	readers        *readers
	references     *referenceData
	flushAndVerify func() error

	due       time.Time
	saving    chan savedCheckpoint // while a checkpoint is on its way
	savedHead uint64               // the last journal entry that a stored checkpoint covers
}

type savedCheckpoint struct {
	head        uint64
	bytes       int
	spilled     int // of those
	pause, took time.Duration
	err         error
}

func (c *periodicCheckpointer) start(now time.Time) { c.due = now.Add(c.spec.CheckpointInterval) }
func (c *periodicCheckpointer) dueAt() time.Time    { return c.due }

func (c *periodicCheckpointer) wait() {
	if c.saving != nil {
		<-c.saving
	}
}

func (c *periodicCheckpointer) saveIfDue(now time.Time) error {
	if err := c.fetcher.failure(); err != nil {
		return err
	}
	select {
	case saved := <-c.saving:
		return c.noteSaved(saved)
	default:
	}
	if now.Before(c.due) && !c.references.tables.wantCheckpoint() {
		return nil
	}
	c.due = now.Add(c.spec.CheckpointInterval)
	if c.saving != nil {
		return nil
	}
	if err := c.flushAndVerify(); err != nil {
		return err
	}
	if !c.unsaved && c.journal.head-c.savedHead < maxIdleEntries {
		c.status.CheckpointAt = now
		return nil
	}
	return c.begin()
}

// begin copies the state and stores the copy in the background. It must follow flushAndVerify.
func (c *periodicCheckpointer) begin() error {
	if err := c.references.keepAll(); err != nil {
		return err
	}
	c.references.tables.beginCheckpoint()
	began := time.Now()
	segments, release, err := c.copyState()
	if err != nil {
		return err
	}
	c.room.measure(segments)
	saved := savedCheckpoint{head: c.journal.head, bytes: state.Size(segments), spilled: spilledBytes(segments), pause: time.Since(began)}
	offsets, saving := c.readers.offsets(), make(chan savedCheckpoint, 1)
	c.saving, c.unsaved, c.journal.defined = saving, false, false
	go func() {
		saved.err = c.journal.lease.Save(c.working, saved.head, segments)
		release()
		saved.took = time.Since(began)
		if saved.err == nil {
			c.commitOffsets(offsets)
		}
		saving <- saved
	}()
	return nil
}

// noteSaved takes the outcome of a checkpoint. One that failed in passing costs only a longer replay.
func (c *periodicCheckpointer) noteSaved(saved savedCheckpoint) error {
	c.saving = nil
	if tooLarge, ok := errors.AsType[checkpoint.TooLargeError](saved.err); ok {
		return retry.Permanent(fmt.Errorf("%w. In this task %s the most. Set `state: {checkpoints: URL}` to keep them in object storage or a directory, "+
			"or give Redis more memory; the job then resumes where it stopped", tooLarge, c.holderOf(tooLarge.Operator)))
	}
	if saved.err != nil {
		if mustRestore(saved.err) || retry.IsPermanent(saved.err) {
			return saved.err
		}
		c.unsaved = true
		c.status.Retries++
		c.warn("checkpoint failed and will be tried again", "error", saved.err.Error())
		return nil
	}
	now := time.Now()
	c.savedHead = saved.head
	c.status.CheckpointAt, c.status.CheckpointBytes, c.status.CheckpointTook = now, saved.bytes, saved.took
	if rested := now.Add(restFactor * saved.avoidable()); rested.After(c.due) {
		c.due = rested
	}
	level := slog.LevelDebug
	if saved.bytes >= noteworthyBytes {
		level = slog.LevelInfo
	}
	c.logger.Log(c.working, level, "checkpoint saved", "bytes", saved.bytes, "pause_ms", saved.pause.Milliseconds(), "took_ms", saved.took.Milliseconds())
	return nil
}

// holderOf names what the segments of an operator ID belong to, with its verb.
func (s *scope) holderOf(id uint64) string {
	for _, operator := range s.plan.Operators {
		if node := operator.Base(); node.State != nil && uint64(node.State.ID) == id {
			return fmt.Sprintf("step %q holds", node.Name)
		}
	}
	return "the watermarks and the rows that wait for an output hold"
}

func (c *periodicCheckpointer) saveLast() error {
	if c.working.Err() != nil {
		return c.working.Err()
	}
	if c.saving != nil {
		if err := c.noteSaved(<-c.saving); err != nil {
			return err
		}
	}
	if err := c.flushAndVerify(); err != nil {
		return err
	}
	if err := c.begin(); err != nil {
		return err
	}
	saved := <-c.saving
	if err := c.noteSaved(saved); err != nil {
		return err
	}
	return saved.err
}

// commitOffsets is only for lag tools, so a failure waits for the next checkpoint.
func (t *task) commitOffsets(offsets map[record.InputPartition]int64) {
	ctx, cancel := context.WithTimeout(t.working, time.Second)
	defer cancel()
	if err := t.deps.Group.Commit(ctx, offsets); err != nil {
		t.logger.Debug("offsets were not committed", "error", err.Error())
	}
}
