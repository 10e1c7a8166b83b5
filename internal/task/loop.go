package task

import (
	"fmt"
	"slices"
	"time"

	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

const (
	// linger is how long results wait for more to write with them, while there is a backlog.
	linger = 100 * time.Millisecond
	// tick is the longest that the loop waits for input.
	tick = time.Second
)

// schedule holds when the loop's chores are next due.
type schedule struct {
	flushAt      time.Time // zero while nothing is waiting
	checkpointAt time.Time
	draftAt      time.Time
	publishAt    time.Time
}

func (t *attempt) loop() error {
	t.checkpointAt = time.Now().Add(t.spec.CheckpointInterval)
	// What replay gave goes out before anything new is read, or a row that blocks the task would get
	// later rows for company at each restart.
	if err := t.flush(); err != nil {
		return err
	}
	for t.running.Err() == nil {
		if err := t.finishPartitions(); err != nil {
			return err
		}
		if t.spec.Bounded && !slices.ContainsFunc(t.cursors, func(c *cursor) bool { return !c.finished }) {
			return t.conclude()
		}
		caughtUp, err := t.readNext()
		if err == nil {
			err = t.chores(caughtUp)
		}
		if err != nil {
			return err
		}
	}
	return t.lastCheckpoint()
}

// readNext takes the next chunk, if one comes in time, and reports whether its partition is then caught up.
func (t *attempt) readNext() (caughtUp bool, err error) {
	if ahead, err := t.aheadOfOtherSenders(); ahead || err != nil {
		return true, err
	}
	// Replay may have left part of a chunk.
	if i := slices.IndexFunc(t.cursors, func(c *cursor) bool { return c.held != nil }); i >= 0 {
		return t.consume(t.cursors[i].held)
	}
	now, wait := time.Now(), tick
	for _, due := range [...]time.Time{t.flushAt, t.draftAt, t.checkpointAt} {
		if !due.IsZero() {
			wait = min(wait, max(due.Sub(now), time.Millisecond))
		}
	}
	chunk, err := t.log.Next(t.running, t.wanted(now), wait)
	if chunk == nil {
		if t.running.Err() != nil {
			err = nil
		}
		return false, err
	}
	return t.consume(chunk)
}

func (t *attempt) consume(chunk *source.Chunk) (caughtUp bool, err error) {
	// A file may turn out to hold a partition that it did not announce.
	if err := t.open(chunk.Partition); err != nil {
		return false, err
	}
	c, now := t.cursors.of(chunk.Partition), time.Now()
	partition, offset, quietAt, last := chunk.Partition, chunk.Next, chunk.QuietAt, chunk.Last
	if c.held != chunk {
		c.hold(chunk)
	}
	c.caughtUpAt = time.Time{}
	if caughtUp = t.spec.Broker && offset >= c.end; caughtUp {
		c.caughtUpAt = now
	}
	if t.spec.Bounded && t.spec.Broker {
		offset, quietAt = min(offset, c.opened.end), 0
	}
	if err = t.noteEpoch(c, offset); err == nil && offset > c.next {
		t.chunksSincePace++
		err = t.decide(step{kind: readStep, partition: partition, offset: offset, at: value.TimeOf(now)})
	}
	c.release()
	switch {
	case err != nil:
	case last:
		err = t.decide(step{kind: finishStep, partition: partition})
	case quietAt != 0 && t.id.role() != stream.Receiver:
		err = t.decide(step{kind: quietStep, partition: partition, at: quietAt})
	}
	return caughtUp, err
}

// finishPartitions ends the partitions that a bounded run has read far enough.
func (t *attempt) finishPartitions() error {
	if !t.spec.Bounded || !t.spec.Broker {
		return nil
	}
	for _, c := range t.cursors {
		watermark, _ := t.engine.PartitionTimes(c.partition())
		atEnd := c.next >= c.opened.end
		if c.finished || !atEnd && watermark <= t.spec.To {
			continue
		}
		if atEnd && c.opened.at != 0 {
			if err := t.decide(step{kind: quietStep, partition: c.partition(), at: c.opened.at}); err != nil {
				return err
			}
		}
		if err := t.decide(step{kind: finishStep, partition: c.partition()}); err != nil {
			return err
		}
	}
	return nil
}

func (t *attempt) conclude() error {
	if err := t.settle(); err != nil {
		return err
	}
	t.status.Phase, t.status.CompleteBefore = Done, t.engine.Frontier()
	return nil
}

// chores does whatever has fallen due.
func (t *attempt) chores(caughtUp bool) error {
	now := time.Now()
	if err := t.draft(now); err != nil {
		return err
	}
	if t.flushAt.IsZero() && t.waiting() {
		t.flushAt = now.Add(linger)
	}
	if !t.flushAt.IsZero() && (caughtUp || !now.Before(t.flushAt) || t.engine.PostBytes() > postBytes) {
		if err := t.flush(); err != nil {
			return err
		}
	}
	if err := t.refreshReferences(); err != nil {
		return err
	}
	t.publishSometimes(now)
	return t.checkpointSometimes(now)
}

func (t *attempt) draft(now time.Time) error {
	var every time.Duration
	for _, output := range t.spec.Outputs {
		if output.Provisional > 0 && (every == 0 || output.Provisional < every) {
			every = output.Provisional
		}
	}
	if every == 0 || now.Before(t.draftAt) || t.id.Sends() {
		return nil
	}
	t.flushAt = now
	err := t.decide(step{kind: draftStep})
	t.draftAt = time.Now().Add(every)
	return err
}

func (t *attempt) checkMemory() error {
	if t.deps.OverMemory == nil {
		return nil
	}
	limit := t.deps.OverMemory()
	if limit == 0 {
		return nil
	}
	largest := slices.MaxFunc(t.stats().Operators, func(a, b stream.OperatorStats) int { return a.StateBytes - b.StateBytes })
	return retry.Permanent(fmt.Errorf("the job has outgrown its memory limit of %d MB. Step %q holds the most, about %d MB in this task, whose watermark is %s. "+
		"Raise `memory`, shorten that step's window or the tolerances, or spread the job over more instances; it resumes from its checkpoint",
		limit>>20, largest.Name, largest.StateBytes>>20, DescribeWatermark(t.engine.Watermark())))
}
