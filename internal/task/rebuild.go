package task

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/revision"
	"tidemark/internal/sink"
	kafkasink "tidemark/internal/sink/kafka"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// rebuildStep is how many offsets of one partition are read before the next is chosen.
const rebuildStep = 4096

var errOldWentBack = errors.New("the old revision has gone back to an earlier checkpoint")

// rebuild holds all the tasks of the new revision in one process, with no journal and no outputs. It brings them to
// where the old revision's checkpoints stand, as if the new query had been running there all along.
type rebuild struct {
	*takeover
	*Survey
	change   *revision.Change
	metadata runMetadata
	tasks    []*attempt
	cursors  []*cursor
	closers  []func()

	lowest   map[ID]value.Time // of the old watermarks, in the last round
	placed   map[string]int32  // the partition of each key that was sampled
	read     int64
	readTook time.Duration
}

// cursor is the rebuild's position in one input partition.
type cursor struct {
	task   *attempt
	reader *partitionReader
	start
	target int64
	// old and oldReader are nil if the old revision did not read the partition.
	old       *oldTask
	oldReader *partitionReader
	sameTime  bool
	floor     value.Time // the highest of the old revision's quiet advances that has been repeated
	lostUntil value.Time // in a trimmed partition, the latest time that a lost event can have had; 0 until that is known
}

func (k *takeover) newRebuild(old []*oldTask) (*rebuild, error) {
	survey, err := k.survey(old)
	if err != nil {
		return nil, err
	}
	if err := survey.Refusal(k.Spec.AllowIncomplete); err != nil {
		return nil, retry.Permanent(err)
	}
	k.logger.Info("rebuilding for a new revision", "revision", k.Spec.Revision, "records", survey.Records, "change", survey.Change.String())
	if shortage := survey.Shortage(); shortage != "" {
		k.logger.Warn(shortage + "; those rows are marked _incomplete")
	}
	r := &rebuild{takeover: k, Survey: survey, change: survey.Change, metadata: newRunMetadata(k.Spec, k.plan), lowest: map[ID]value.Time{}, placed: map[string]int32{}}
	r.metadata.From, r.metadata.Partitions = k.metadata.From, partitionCounts(len(k.plan.Inputs), k.partitions)
	spec, indexes := *k.Spec, new(Indexes)
	// Events up to the cut keep the times that the old revision gave them, or one could fall on both sides of it.
	for i, input := range r.change.Inputs {
		if input.SameTime && k.plan.Inputs[i].TimestampBy != nil && k.oldSpec.Rules.Revise == spec.Rules.Revise {
			spec.Rules = k.oldSpec.Rules
		}
	}
	for _, id := range tasksOf(k.plan, k.partitions) {
		if err := r.addTask(&spec, indexes, id); err != nil {
			r.close()
			return nil, err
		}
	}
	return r, nil
}

func (r *rebuild) addTask(spec *Spec, indexes *Indexes, id ID) error {
	deps, closeDeps, err := r.Open(id)
	if err != nil {
		return err
	}
	r.closers = append(r.closers, closeDeps)
	deps.NewSink = func(int, sink.Writer) (sink.Sink, error) { return noSink{}, nil }
	deps.NewLetters = func(sink.Writer) sink.DeadLetterWriter { return nil }
	deps.Log, deps.Publish, deps.Notices = slog.New(slog.DiscardHandler), func(Status) {}, nil
	deps.Group, deps.Shuffle, deps.Keys, deps.Indexes = outsideGroup{}, r, r, indexes
	p, err := spec.NewPlan()
	if err != nil {
		return err
	}
	t := newAttempt(newTask(r.running, r.working, spec, deps, id), p)
	t.metadata, t.rebuild = r.metadata, &stream.Rebuild{Fed: r.change.Fed(), ByKey: r.change.ByKey}
	r.tasks, r.lowest[id] = append(r.tasks, t), value.Beginning
	if err := errors.Join(t.partitioning.checkKeyedPartitions(r.partitions), t.assemble(sink.Writer{})); err != nil {
		return err
	}
	for _, partition := range id.concerns(p, r.partitions) {
		begin, isInput := r.starts[partition]
		reader := &partitionReader{opened: op{kind: openOp, partition: partition, offset: begin.Start, end: begin.End, name: begin.Identity}, next: begin.Start}
		switch {
		case !isInput:
			continue
		case id.Kind == Receiver:
			t.readers.expect(op{kind: expectOp, partition: partition})
			continue
		case begin.read:
			t.readers.add(reader)
		default:
			t.readers.all = append(t.readers.all, reader)
			t.role.open(reader)
		}
		r.cursors = append(r.cursors, &cursor{task: t, reader: reader, start: begin, sameTime: r.change.Inputs[partition.Input].SameTime, floor: value.Beginning})
	}
	return nil
}

func (r *rebuild) close() {
	for _, t := range r.tasks {
		t.close()
	}
	for _, closeDeps := range r.closers {
		closeDeps()
	}
}

// follow brings the tasks up to the old revision's checkpoints.
func (r *rebuild) follow(old []*oldTask, last bool) (err error) {
	defer catchInterruption(&err)
	for _, t := range r.tasks {
		if err := errors.Join(r.limit(t, old), t.references.refresh()); err != nil {
			return err
		}
	}
	for _, c := range r.cursors {
		if err := r.aim(c, old); err != nil {
			return err
		}
	}
	_, highest := passed(r.oldPlan, old)
	began, tookBefore := time.Now(), r.readTook
	for reportAt := began; ; {
		var next *cursor
		var left int64
		slowest := value.Never
		for _, c := range r.cursors {
			watermark, progress := c.task.engine.PartitionTimes(c.reader.partition())
			// A topic that is new to the job is read until it is past the cut.
			if c.reader.next < c.target && (c.old != nil || watermark <= highest) {
				if left += c.target - c.reader.next; progress < slowest {
					next, slowest = c, progress
				}
			}
		}
		if now := time.Now(); !now.Before(reportAt) || next == nil {
			r.readTook, reportAt = tookBefore+now.Sub(began), now.Add(publishEvery)
			r.report(left)
		}
		if next == nil {
			break
		}
		if err := errors.Join(r.step(next), r.running.Err()); err != nil {
			return err
		}
	}
	for _, t := range r.tasks {
		if err := errors.Join(t.passOn(t.engine.Advance), t.role.send()); err != nil {
			return err
		}
		if last && r.change.SameKeyClocks {
			for _, o := range r.counterparts(t.id, old) {
				t.engine.TakeKeyTimes(o.Saved, r.newInputs())
			}
		}
		if last && r.change.ByKey {
			if err := t.passOn(t.engine.Conclude); err != nil {
				return err
			}
		}
	}
	return nil
}

// passOn makes a call that may push rows through a rebuilt task's engine, outside any op.
func (t *attempt) passOn(call func()) error {
	if err := t.tables.begin(&op{kind: quietOp}); err != nil {
		return err
	}
	call()
	t.engine.TakeDeadLetters() // the old revision has reported these events
	return t.tables.betweenOps()
}

func (r *rebuild) report(left int64) {
	r.Report(Progress{Revision: r.Spec.Revision, Read: r.read, Total: r.read + left, Left: r.timeToRead(left)})
}

// timeToRead is 0 until something has been read.
func (r *rebuild) timeToRead(offsets int64) time.Duration {
	if r.read == 0 {
		return 0
	}
	return time.Duration(float64(r.readTook) * float64(offsets) / float64(r.read))
}

// timeToLogEnd is about how long it would take to read what the old checkpoints do not cover yet.
func (r *rebuild) timeToLogEnd() (time.Duration, error) {
	var left int64
	for _, c := range r.cursors {
		if c.read {
			extent, err := c.task.readers.log.Locate(r.running, c.reader.partition(), value.Beginning)
			if err != nil {
				return 0, err
			}
			left += extent.End - c.reader.next
		}
	}
	return r.timeToRead(left), nil
}

// aim sets how far a partition is read in this round.
func (r *rebuild) aim(c *cursor, old []*oldTask) error {
	before := c.oldReader
	c.old, c.oldReader = readerOf(r.change, old, c.reader.partition())
	if c.old == nil {
		if c.target = c.reader.next; !c.read {
			return nil
		}
		extent, err := c.task.readers.log.Locate(r.running, c.reader.partition(), value.Beginning)
		c.target = extent.End
		return err
	}
	if c.oldReader.next < c.reader.next || before != nil && !sameMarks(before.marks, c.oldReader.marks, c.reader.next) {
		return errOldWentBack
	}
	c.target, c.reader.lastEpoch = c.oldReader.next, c.oldReader.lastEpoch
	if !c.read {
		c.reader.next = c.target
	}
	return r.arrive(c)
}

// sameMarks reports whether a later checkpoint agrees with an earlier one on what the clock did before an offset.
func sameMarks(earlier, later []op, offset int64) bool {
	pruned := len(later) >= maxMarks
	later = slices.DeleteFunc(slices.Clone(later), func(mark op) bool { return mark.offset >= offset })
	if pruned && len(later) < len(earlier) {
		earlier = earlier[len(earlier)-len(later):]
	}
	return slices.EqualFunc(earlier, later, func(a, b op) bool { return a.kind == b.kind && a.offset == b.offset && a.at == b.at })
}

// step reads a little of a partition, under the quiet advances and clock readings that the old revision had there.
func (r *rebuild) step(c *cursor) error {
	t, partition, at := c.task, c.reader.partition(), c.reader.next
	read := op{kind: readOp, partition: partition, offset: min(c.target, at+rebuildStep), at: value.TimeOf(time.Now())}
	if c.Trimmed && c.lostUntil == 0 {
		read.offset = at + 1
	}
	for i := 0; c.sameTime && c.old != nil && i < len(c.oldReader.marks); i++ {
		switch mark := &c.oldReader.marks[i]; {
		case mark.offset > at:
			read.offset = min(read.offset, mark.offset)
		case mark.kind == floorOp:
			c.floor = max(c.floor, mark.at)
			t.engine.QuietTo(partition, mark.at)
		case at < mark.end:
			read.offset, read.at = min(read.offset, mark.end), mark.at
		}
	}
	if err := t.apply(read); err != nil {
		return err
	}
	// A quiet advance of an earlier round has moved an event that the old revision did not move, so it had lost that advance.
	if highestFloor(c.reader.marks) > c.floor {
		return errOldWentBack
	}
	if newest := t.engine.Newest(partition); c.Trimmed && c.lostUntil == 0 && newest != value.Beginning {
		c.lostUntil = newest + t.spec.Rules.OutOfOrder
	}
	r.read += read.offset - at
	return r.arrive(c)
}

// arrive gives a partition that has reached its target the old revision's watermark, and passes on what the task has.
func (r *rebuild) arrive(c *cursor) error {
	t := c.task
	if c.reader.next == c.target && c.sameTime && c.old != nil {
		t.engine.TakeWatermark(c.reader.partition(), c.old.Saved, c.oldReader.partition())
	}
	if err := t.passOn(t.engine.Advance); err != nil {
		return err
	}
	if err := t.partitioning.checkKeys(); err != nil || !t.role.sendDue() {
		return err
	}
	return t.role.send()
}

// Send implements Shuffle, without the internal topic.
func (r *rebuild) Send(_ context.Context, fragments []kafkasink.Fragment) error {
	for _, fragment := range fragments {
		id := Of(r.plan, record.InputPartition{Input: len(r.plan.Inputs), Partition: fragment.Partition})
		t := r.tasks[slices.IndexFunc(r.tasks, func(t *attempt) bool { return t.id == id })]
		err := t.passOn(func() {
			interruptOn(retry.Permanent(t.engine.Receive([]record.Message{{Payload: fragment.Bytes}})))
			t.engine.Advance()
		})
		if err == nil {
			err = t.role.send()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Pace implements Shuffle. A rebuild always reads the slowest partition.
func (r *rebuild) Pace(context.Context, string, value.Time) (value.Time, error) {
	return value.Never, nil
}

// PlaceKeys implements KeyPlacements.
func (r *rebuild) PlaceKeys(_ context.Context, partition int32, digests []string, _ time.Duration) (int, int32, error) {
	for _, digest := range digests {
		if other, found := r.placed[digest]; found && other != partition {
			return 0, 0, retry.Permanent(fmt.Errorf("the rebuild found one value of partition_key on partitions %d and %d. Remove partition_key "+
				"(repartition: N scales without it) or, if the topic has lately gained partitions, wait until the longest window and five minutes more have passed",
				min(other, partition), max(other, partition)))
		}
		r.placed[digest] = partition
	}
	return -1, 0, nil
}

// store makes a task's first checkpoint of the new revision.
func (r *rebuild) store(t *attempt, suffix string) (err error) {
	defer catchInterruption(&err)
	if err := t.references.keepAll(); err != nil {
		return err
	}
	for _, c := range r.cursors {
		if c.task == t && c.sameTime && c.old != nil {
			c.reader.marks = slices.Clone(c.oldReader.marks)
			for i := range c.reader.marks {
				c.reader.marks[i].partition = c.reader.partition()
			}
		}
	}
	if t.id.Receives() {
		own := t.id.internalPartition(t.plan)
		extent, err := t.readers.log.Locate(t.running, own, value.Beginning)
		if err != nil {
			return err
		}
		t.readers.all = []*partitionReader{{opened: op{kind: openOp, partition: own, offset: extent.End, end: extent.End, name: extent.Identity}, next: extent.End}}
	}
	t.engine.TakeDeadLetters()
	segments := encodeState(t.engine, t.readers, t.references)
	var empty value.Encoder
	saveOps(nil, &empty)
	return t.retry("storing the new revision's state", func(ctx context.Context) error {
		lease, _, err := t.deps.Store.Claim(ctx, t.id.String()+suffix, rand.Text())
		if err == nil {
			err = lease.Append(ctx, 1, empty.Bytes)
		}
		if err == nil {
			err = lease.Save(ctx, 1, segments)
		}
		return err
	})
}

// noSink stands for an output during a rebuild, in which the engine emits nothing.
type noSink struct{ sink.Sink }

func (noSink) Close() {}
