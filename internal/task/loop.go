package task

import (
	"fmt"
	"slices"
	"time"

	"tidemark/internal/plan"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

const (
	// linger is how long results wait for more to write with them, while there is a backlog.
	linger = 200 * time.Millisecond
	// tick is the longest that the loop waits for input.
	tick = time.Second
)

func (t *attempt) loop() error {
	t.checkpointer.start(time.Now())
	// What replay gave goes out before anything new is read, or a row that blocks the task would get
	// later rows for company at each restart.
	if err := t.flush(); err != nil {
		return err
	}
	for t.running.Err() == nil {
		if t.deps.Paused != nil && t.deps.Paused() {
			return t.standDown()
		}
		for _, reader := range t.readers.all {
			if err := t.recordAndApply(t.bounds.finishing(t.readers, reader)...); err != nil {
				return err
			}
		}
		if t.bounds.done(t.readers) {
			return t.conclude()
		}
		caughtUp, err := t.readNext()
		if err == nil {
			err = t.runDueWork(caughtUp)
		}
		if err != nil {
			return err
		}
	}
	return t.stop()
}

// stop hands over the task with nothing left to write or to replay.
func (t *attempt) stop() error {
	if err := t.working.Err(); err != nil {
		return err
	}
	if err := t.finishOutputs(); err != nil {
		return err
	}
	return t.checkpointer.saveLast()
}

func (t *attempt) finishOutputs() error {
	if err := t.flush(); err != nil {
		return err
	}
	return t.outputs.finish()
}

// readNext reads the next chunk, if one comes in time, and reports whether its partition is then caught up.
func (t *attempt) readNext() (caughtUp bool, err error) {
	if paused, err := t.role.pause(); paused || err != nil {
		return true, err
	}
	chunk, err := t.readers.nextChunk(t.flushAt, t.provisionalAt, t.checkpointer.dueAt())
	if chunk == nil {
		return false, err
	}
	return t.consume(chunk)
}

// consume turns a chunk into ops.
func (t *attempt) consume(chunk *source.Chunk) (caughtUp bool, err error) {
	// A file may turn out to hold a partition that it did not announce.
	if err := t.open(chunk.Partition); err != nil {
		return false, err
	}
	partition, last := chunk.Partition, chunk.Last
	reader, now := t.readers.of(partition), time.Now()
	if reader.held != chunk {
		reader.hold(chunk)
	}
	reader.caughtUpAt = time.Time{}
	if caughtUp = t.spec.Broker && chunk.Next >= reader.end; caughtUp {
		reader.caughtUpAt = now
	}
	offset, quietAt := t.bounds.clip(reader)
	if reader.noteEpoch(offset) {
		err = t.recordAndApply(reader.lastEpoch.op(partition))
	}
	if err == nil && offset > reader.next {
		t.role.countRead()
		err = t.recordAndApply(op{kind: readOp, partition: partition, offset: offset, at: value.TimeOf(now)})
	}
	reader.release()
	switch {
	case err != nil:
	case last:
		err = t.recordAndApply(op{kind: finishOp, partition: partition})
	case quietAt != 0 && t.role.readsEvents():
		err = t.recordAndApply(op{kind: quietOp, partition: partition, at: quietAt})
	}
	return caughtUp, err
}

func (t *attempt) conclude() error {
	if err := t.finishOutputs(); err != nil {
		return err
	}
	if err := t.flushAndVerify(); err != nil {
		return err
	}
	t.status.Phase, t.status.CompleteBefore = Done, t.engine.Frontier()
	return nil
}

func (t *attempt) runDueWork(caughtUp bool) error {
	now := time.Now()
	if err := t.emitProvisional(now); err != nil {
		return err
	}
	if t.flushAt.IsZero() && (t.engine.Waiting() || t.outputs.writing() || t.outputs.rejectedCount() > 0 || t.role.sendDue()) {
		t.flushAt = now.Add(linger)
	}
	if !t.flushAt.IsZero() && (caughtUp || !now.Before(t.flushAt) || t.engine.PostBytes() > sendBytes) {
		if err := t.startFlush(caughtUp); err != nil {
			return err
		}
		if t.outputs.writing() {
			t.flushAt = now.Add(linger)
		}
	}
	if err := t.references.refresh(); err != nil {
		return err
	}
	t.publishSometimes(now)
	if err := t.checkMemory(); err != nil { // an idle task may be the one that holds the state
		return err
	}
	return t.checkpointer.saveIfDue(now)
}

func (t *attempt) emitProvisional(now time.Time) error {
	var every time.Duration
	for _, output := range t.spec.Outputs {
		if output.Provisional > 0 && (every == 0 || output.Provisional < every) {
			every = output.Provisional
		}
	}
	if every == 0 || now.Before(t.provisionalAt) || !t.role.emitsResults() {
		return nil
	}
	t.flushAt = now
	err := t.recordAndApply(op{kind: provisionalOp})
	t.provisionalAt = time.Now().Add(every)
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
	operators := t.references.stats().Operators
	largest := slices.MaxFunc(operators, func(a, b stream.OperatorStats) int { return a.StateBytes - b.StateBytes })
	// The limit is the whole instance's. A task with little of the state, such as a sender, lets the one that has more name the step.
	little := int64(largest.StateBytes) < limit/4 && t.engine.SpilledBytes() == 0
	if little && t.plan.Shape != plan.Whole && (retry.Sleep(t.running, 3*tick) != nil || t.deps.OverMemory() == 0) {
		return nil
	}
	return retry.Permanent(fmt.Errorf("the job has outgrown its memory limit of %d MiB. Step %q holds the most, about %d MiB in this task, whose watermark is %s. "+
		"%s; it resumes from its checkpoint",
		limit>>20, largest.Name, largest.StateBytes>>20, DescribeWatermark(t.engine.Watermark()), t.memoryAdvice(slices.Index(operators, largest))))
}
