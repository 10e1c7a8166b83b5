package task

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/checkpoint"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/stream"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

const (
	// quietPatience is how long an old task that must go further waits at the end of its log for its watermark to move.
	quietPatience = 2 * time.Second
	// tasksAtOnce bounds how many tasks a takeover loads or stores at a time.
	tasksAtOnce = 8
)

// oldTask is a checkpoint of a task of the earlier revision.
type oldTask struct {
	id      ID
	readers readers
	*stream.Saved
	// Once the takeover has claimed it: its lease, and its last journal entry.
	lease checkpoint.Lease
	head  uint64
}

// inspect gives nil if the segments are no checkpoint in today's format.
func (k *takeover) inspect(id ID, stored checkpoint.Stored) (*oldTask, error) {
	if len(stored.State) == 0 || stored.Format != checkpoint.Format {
		return nil, nil
	}
	d := value.Decoder{Bytes: stored.State[0].Bytes}
	old := &oldTask{id: id, head: stored.Head}
	var ops []op
	if old.readers.all, ops = loadReaders(&d); d.Err() != nil {
		return nil, damaged(d.Err())
	}
	for _, o := range ops {
		if old.readers.remember(o); o.kind == epochOp {
			old.readers.of(o.partition).lastEpoch = positionOf(o)
		}
	}
	p, err := k.oldSpec.NewPlan()
	if err != nil {
		return nil, err
	}
	if old.Saved, err = stream.Inspect(p, id.role(), stored.State[1:]); err != nil {
		return nil, damaged(err)
	}
	old.KeepFor(k.plan)
	for _, partition := range id.concerns(k.oldPlan, k.oldPartitions) {
		if Of(k.oldPlan, partition) == id && old.readers.of(partition) == nil {
			return nil, nil
		}
	}
	return old, nil
}

// peek gives the old tasks' latest checkpoints, or nil if one has none that will do.
func (k *takeover) peek() (all []*oldTask, err error) {
	for _, id := range k.oldIDs {
		var stored checkpoint.Stored
		err := k.retry("reading the job's checkpoints", func(ctx context.Context) (err error) {
			stored, err = k.Archive.PeekWatermarks(ctx, id.String()+k.metadata.Suffix)
			return err
		})
		if err != nil {
			return nil, err
		}
		old, err := k.inspect(id, stored)
		if old == nil {
			return nil, err
		}
		all = append(all, old)
	}
	return all, nil
}

// goal is how much further an old task must run before the cut.
type goal struct {
	offset    int64      // of its one partition
	watermark value.Time // which it must reach
	limit     bool       // and must not pass on any higher
}

// lagging says that a partition keeps an old task from reaching the cut.
type lagging struct {
	partition string
	at, cut   value.Time
}

func (l lagging) Error() string {
	return fmt.Sprintf("%s has come only to %s, and the old revision must first write everything before %s",
		l.partition, DescribeWatermark(l.at), DescribeWatermark(l.cut))
}

// finishAll claims the old tasks, has each write all that it has read, and gives their last checkpoints.
// With level, it first runs them on to the highest of their watermarks.
func (k *takeover) finishAll(level bool) ([]*oldTask, error) {
	all := make([]*oldTask, len(k.oldIDs))
	finish := func(goalOf func(i int) (g *goal, again bool)) error {
		return inParallel(len(all), func(i int) (err error) {
			if g, again := goalOf(i); again {
				all[i], err = k.finish(k.oldIDs[i], g)
			}
			return err
		})
	}
	err := finish(func(int) (*goal, bool) { return nil, true })
	if err == nil && level {
		_, highest := passed(k.oldPlan, all)
		err = finish(func(i int) (*goal, bool) {
			own, _ := passed(k.oldPlan, all[i:i+1])
			return &goal{watermark: highest, limit: true}, own < highest
		})
		if err == nil {
			if lowest, highest := passed(k.oldPlan, all); lowest != highest {
				err = errors.New("the old tasks did not stop at one time")
			}
		}
	}
	// A receiver may have had more than its sender remembers sending, if Redis has lost writes. Then the sender goes on.
	for round := 0; err == nil && k.oldPlan.Shape == plan.Repartitioned && !drained(all); round++ {
		if round == 3 {
			return nil, errors.New("the old receivers do not agree with their senders")
		}
		before := slices.Clone(all)
		err = finish(func(i int) (*goal, bool) {
			if !before[i].id.Sends() {
				return nil, false
			}
			reader := before[i].readers.all[0]
			g := furthestReceived(before, reader.partition())
			watermark, _ := before[i].Partition(reader.partition())
			return &g, round > 0 || g.offset > reader.next || g.watermark > watermark
		})
		for _, kind := range [...]Kind{Receiver, Gatherer} {
			if err == nil {
				err = finish(func(i int) (*goal, bool) { return &goal{watermark: value.Beginning}, before[i].id.Kind == kind })
			}
		}
	}
	return all, err
}

func inParallel(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(tasksAtOnce)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}

// passed gives the lowest and the highest watermark that the tasks have passed on, of any input.
func passed(p *plan.Plan, tasks []*oldTask) (lowest, highest value.Time) {
	lowest, highest = value.Never, value.Beginning
	for _, old := range tasks {
		for input := range p.Inputs {
			lowest, highest = min(lowest, old.Passed(input)), max(highest, old.Passed(input))
		}
	}
	return lowest, highest
}

func furthestReceived(all []*oldTask, partition record.InputPartition) goal {
	g := goal{watermark: value.Beginning}
	for _, old := range all {
		if old.id.Kind == Receiver {
			watermark, _ := old.Partition(partition)
			g.offset, g.watermark = max(g.offset, old.Received(partition)), max(g.watermark, watermark)
		}
	}
	return g
}

// drained reports whether every receiver has had exactly what every sender has read, and any gatherer all that those give.
func drained(all []*oldTask) bool {
	if g := slices.IndexFunc(all, func(o *oldTask) bool { return o.id.Kind == Gatherer }); g >= 0 &&
		slices.ContainsFunc(all, func(o *oldTask) bool { return o.id.Kind == Receiver && o.Passed(0) != all[g].Passed(0) }) {
		return false
	}
	return !slices.ContainsFunc(all, func(sender *oldTask) bool {
		return sender.id.Sends() && slices.ContainsFunc(all, func(receiver *oldTask) bool {
			reader := sender.readers.all[0]
			sent, _ := sender.Partition(reader.partition())
			got, _ := receiver.Partition(reader.partition())
			return receiver.id.Kind == Receiver && (receiver.Received(reader.partition()) != reader.next || got != sent)
		})
	})
}

// finish claims an old task. Unless it has stood down with nothing left to do, it runs it under its own definition.
func (k *takeover) finish(id ID, g *goal) (*oldTask, error) {
	spec, deps, closeDeps, err := k.openOld(id)
	if err != nil {
		return nil, err
	}
	defer closeDeps()
	store := &capturingStore{Store: deps.Store}
	t := newTask(k.running, k.working, spec, deps, id)
	t.refreshStatus = func(time.Time) {}
	if g == nil && !holdsRowsBack(spec, deps) {
		var stored checkpoint.Stored
		err := t.retry("claiming the task", func(ctx context.Context) (err error) {
			_, stored, err = store.Claim(ctx, id.String()+k.metadata.Suffix, rand.Text())
			return err
		})
		if err != nil {
			return nil, err
		}
		// A checkpoint that covers only entry 1 is from a takeover, and may hold rows that are due.
		if old, err := k.inspect(id, stored); err != nil {
			return nil, err
		} else if old != nil && len(stored.Journal) == 0 && stored.Head > 1 && !old.NeedsConcluding() {
			old.lease = store.lease.Lease
			return old, nil
		}
	}
	deps.Store, t.finishing, t.pause = store, true, k.metadata.Pause
	t.lastWork = func(a *attempt) error { return a.handOver(k.oldPartitions, g) }
	if err := t.runAttempts(); err != nil {
		return nil, fmt.Errorf("task %s: %w", id, err)
	}
	old, err := k.inspect(id, store.lease.saved)
	if old == nil {
		return nil, errors.Join(err, errNewPartitions)
	}
	old.lease = store.lease.Lease
	return old, nil
}

// handOver does a restored task's last work before the cut.
func (t *attempt) handOver(partitions []record.InputPartition, g *goal) (err error) {
	defer catchInterruption(&err)
	err = t.openNew(t.id.concerns(t.plan, partitions))
	if err == nil && g != nil {
		if err = t.runOn(*g); errors.As(err, new(lagging)) {
			return errors.Join(err, t.checkpointer.saveLast())
		}
	}
	if err == nil {
		err = t.recordAndApply(op{kind: concludeOp})
	}
	if err == nil {
		err = t.checkpointer.saveLast()
	}
	if err == nil {
		err = t.outputs.finish()
	}
	return err
}

// holdsRowsBack reports whether an output may have rows that a checkpoint covers and readers do not have yet.
func holdsRowsBack(spec *Spec, deps *Dependencies) bool {
	for i := range spec.Outputs {
		s, err := deps.NewSink(i, sink.Writer{Job: spec.Job, Run: spec.Run})
		if err != nil {
			return true
		}
		s.Close()
		if _, holds := s.(sink.Finisher); holds {
			return true
		}
	}
	return false
}

func (t *attempt) runOn(g goal) error {
	if err := t.flushAndVerify(); err != nil {
		return err
	}
	first := t.readers.all[0]
	switch t.id.Kind {
	case Sender:
		t.engine.Resume(first.opened.offset, first.next, math.MaxInt64) // only rows can be taken in part
	case Receiver, Gatherer:
		extent, err := t.readers.log.Locate(t.running, first.partition(), value.Beginning)
		if g.offset = extent.End; err != nil {
			return err
		}
	}
	if g.limit {
		t.finishing = false // it writes new results, so the checks of keys and partitions apply again
		for input := range t.plan.Inputs {
			t.engine.Limit(input, g.watermark)
		}
		if err := t.recordAndApply(t.readers.advance()); err != nil {
			return err
		}
	}
	for behindAt := time.Now(); first.next < g.offset || t.engine.Watermark() < g.watermark; {
		before := t.engine.Watermark()
		chunk, err := t.readers.nextChunk()
		caughtUp := true
		if chunk != nil {
			caughtUp, err = t.consume(chunk)
		}
		if err == nil && (t.engine.Waiting() || t.engine.PostBytes() > sendBytes) {
			err = t.flush()
		}
		if err = errors.Join(err, t.running.Err()); err != nil {
			return err
		}
		if !caughtUp || t.engine.Watermark() > before {
			behindAt = time.Now()
		} else if time.Since(behindAt) > quietPatience && t.engine.Watermark() < g.watermark {
			slowest := slices.IndexFunc(t.readers.all, func(reader *partitionReader) bool {
				watermark, _ := t.engine.PartitionTimes(reader.partition())
				return watermark == t.engine.Watermark()
			})
			return lagging{t.describe(t.readers.all[slowest].partition()), t.engine.Watermark(), g.watermark}
		}
	}
	return nil
}

// capturingStore keeps the last lease that was claimed through it, and what that lease last saved.
type capturingStore struct {
	checkpoint.Store
	lease *capturingLease
}

type capturingLease struct {
	checkpoint.Lease
	saved checkpoint.Stored
}

func (s *capturingStore) Claim(ctx context.Context, task, owner string) (checkpoint.Lease, checkpoint.Stored, error) {
	lease, stored, err := s.Store.Claim(ctx, task, owner)
	s.lease = &capturingLease{Lease: lease}
	return s.lease, stored, err
}

func (l *capturingLease) Save(ctx context.Context, seq uint64, segments []state.Segment) error {
	inMemory, err := state.ReadAll(segments) // spilled ones go with their task
	if err != nil {
		return err
	}
	l.saved = checkpoint.Stored{State: inMemory, Format: checkpoint.Format, Head: seq}
	return l.Lease.Save(ctx, seq, segments)
}

// outsideGroup is the Group of tasks that a takeover runs. The pause, not the group, gives it the right to.
type outsideGroup struct{ Group }

func (outsideGroup) Confirm(context.Context, ID) error                             { return nil }
func (outsideGroup) Commit(context.Context, map[record.InputPartition]int64) error { return nil }
