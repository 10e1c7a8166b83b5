package task

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark/internal/checkpoint"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// restore claims the task, brings the engine to where the last owner left it, and opens any new partitions.
func (t *attempt) restore() error {
	began := time.Now()
	t.status.Phase = Restoring
	t.publish(began)
	partitions, err := t.readers.log.Partitions(t.running)
	if err != nil {
		return err
	}
	own := t.id.concerns(t.plan, partitions)
	writer := sink.Writer{Job: t.spec.Job, Run: t.spec.Run, Task: t.id.String()}
	if t.deps.Store == nil {
		t.metadata = t.proposal(partitions)
		if err := t.assemble(writer); err != nil {
			return err
		}
		return t.openNew(own)
	}
	lease, stored, err := t.claim(partitions, &writer)
	if err != nil {
		return err
	}
	ranBefore, err := t.ranBefore(own, stored.Head > 0)
	if err != nil {
		return err
	}
	journal := t.keepState(lease, stored)
	journal.appended.Store(journal.head)
	writer.Journaled = journal.appended.Load
	if err := t.assemble(writer); err != nil {
		return err
	}
	if ranBefore {
		if err := t.role.resume(own); err != nil {
			return err
		}
	}
	entries := stored.Journal // apart, so that the state's bytes can be freed during the replay
	if err := t.loadState(stored.State, stored.Format); err != nil {
		return err
	}
	t.role.afterLoad()
	if err := t.replay(entries); err != nil || t.finishing {
		return err
	}
	if err := t.openNew(own); err != nil {
		return err
	}
	t.logger.Info("task restored", "checkpoint_bytes", t.status.CheckpointBytes, "journal_entries", len(entries), "took_ms", time.Since(began).Milliseconds())
	return nil
}

// claim makes this attempt the task's owner, under a name that it puts in the writer.
//
// It ends only with a claim that was stored after the run's metadata, so a first start claims twice. Were the claim the
// older of the two, a failover could keep it and lose the metadata. This task would go on, unfenced, under one
// generation, while the next task to start stored another.
func (t *attempt) claim(partitions []record.InputPartition, writer *sink.Writer) (lease checkpoint.Lease, stored checkpoint.Stored, err error) {
	for {
		var earlier checkpoint.Versioned
		err = t.retry("claiming the task", func(ctx context.Context) (err error) {
			var metadata runMetadata
			if earlier, metadata, err = t.awaitTurn(ctx); err != nil {
				return err
			}
			// Asking the group first stops an instance that wakes from a freeze from taking the task back.
			if err = t.deps.Group.Confirm(ctx, t.id); err == nil {
				writer.Owner = rand.Text() // new each time, or a failover that brought back our earlier claim would go unnoticed
				writer.Task = t.id.String() + metadata.Suffix
				lease, stored, err = t.deps.Store.Claim(ctx, writer.Task, writer.Owner)
			}
			return err
		})
		if err != nil {
			return nil, stored, err
		}
		if current, err := t.establish(partitions); err != nil || bytes.Equal(earlier.Bytes, current.Bytes) {
			return lease, stored, err
		}
	}
}

// ranBefore reports whether the task has run before. If Redis has no state, the group's offsets tell, and it
// fails if starting again would be wrong.
func (s *scope) ranBefore(partitions []record.InputPartition, hasState bool) (ran bool, err error) {
	if hasState || s.spec.Bounded {
		return hasState, nil
	}
	err = s.retry("reading the group's offsets", func(ctx context.Context) error {
		committed, err := s.deps.Group.Committed(ctx)
		ran = slices.ContainsFunc(partitions, func(partition record.InputPartition) bool {
			_, found := committed[partition]
			return found && Of(s.plan, partition) == s.id
		})
		return err
	})
	if err != nil || !ran {
		return false, err
	}
	return true, s.mayRebuild()
}

func (t *task) mayRebuild() error {
	const lost = "the consumer group has offsets but Redis has no checkpoint, so Redis lost the job's state"
	switch {
	case slices.ContainsFunc(t.spec.Outputs, func(o OutputSpec) bool { return o.Appends }):
		return retry.Permanent(errors.New(lost + ". Reading the log again would append rows twice: restore Redis from a backup, or set `start` to just after the time of the outputs' last rows and run `processor reset`"))
	case t.spec.StartNow:
		return retry.Permanent(errors.New(lost + ". With `start: now` the results since the first start would be missing: set `start` to that time, or run `processor reset` to accept the gap"))
	}
	t.logger.Warn(lost + "; rebuilding its results from the log")
	return nil
}

// assemble makes the role, the sinks and the engine.
func (t *attempt) assemble(writer sink.Writer) (err error) {
	writer.Generation, t.plan.Topics = t.metadata.Generation, t.metadata.Topics
	source.SetTopics(t.readers.log, t.plan.Topics)
	config := stream.Config{
		Plan: t.plan, Role: t.id.role(), Rules: t.spec.Rules, Broker: t.spec.Broker, Partition: t.id.number(),
		From: t.metadata.From, To: t.spec.To, Emit: t.emit, Pulse: t.pulse, EmitRows: t.deps.EmitRows, Counted: t.status.Stats,
		KeySample: t.partitioning.keySampleSize(), Spill: t.disk,
		Link: stream.Link{Generation: t.metadata.Generation, Owner: xxh3.HashString(writer.Owner)},
	}
	config.Rebuild = t.rebuild
	config.Link.RoutesBySpelling, config.Link.Shuffles = t.routesBySpelling(), t.metadata.shuffles(t.plan)
	switch whole := (wholeQuery{t.scope}); t.id.Kind {
	case Sender:
		s := &sender{wholeQuery: whole, readers: t.readers, journal: t.journal}
		t.role, config.Link.Send = s, s.collect
	case Receiver, Gatherer:
		r := &receiver{wholeQuery: whole, journal: t.journal}
		t.role, config.Link.Send = r, r.collect
	default:
		t.role = whole
	}
	t.readers.role = t.role
	if config.Outputs, err = t.outputs.open(writer); err == nil {
		t.engine = stream.New(config)
	}
	return err
}

// replay repeats the journal's ops.
func (t *attempt) replay(entries [][]byte) error {
	begun := false
	t.tables.expect(entries)
	for _, entry := range entries {
		d := value.Decoder{Bytes: entry}
		ops := loadOps(&d)
		if d.Err() != nil {
			return damaged(d.Err())
		}
		if len(ops) > 0 && !begun {
			if begun = true; ops[0].kind != defineOp {
				t.warnOfFormat1Journal()
			}
		}
		if err := t.applyAll(ops); err != nil {
			return err
		}
		if t.engine.PostBytes() > sendBytes {
			if err := t.flush(); err != nil {
				return err
			}
		}
		t.publishSometimes(time.Now())
	}
	return nil
}

func (t *attempt) applyAll(ops []op) error {
	for _, o := range ops {
		if err := t.apply(o); err != nil {
			return err
		}
	}
	return nil
}

// openNew opens the partitions and reference data that the task does not have yet, and makes that durable.
func (t *attempt) openNew(partitions []record.InputPartition) error {
	if t.spec.Bounded && len(t.readers.all) > 0 {
		t.logger.Info("resuming an interrupted run, over the log as it stood when that began", "began", t.metadata.Generation.String())
		partitions = nil
	}
	for _, partition := range partitions {
		if err := t.open(partition); err != nil {
			return err
		}
	}
	for _, stage := range [...]func() error{t.references.refresh, t.releaseHeld, t.journal.append, t.journal.markStarted} {
		if err := stage(); err != nil {
			return err
		}
	}
	t.status.Phase = Running
	return nil
}

// open starts to read a partition, or in a receiver to wait for its sender, unless the task already does.
func (t *attempt) open(partition record.InputPartition) error {
	if t.readers.knows(partition) {
		return nil
	}
	if Of(t.plan, partition) != t.id {
		return t.recordAndApply(op{kind: expectOp, partition: partition})
	}
	from := t.firstArrival(partition)
	extent, at, err := t.bounds.locate(t.readers, partition, from)
	if err != nil {
		return err
	}
	if extent.Trimmed && partition.Input < len(t.plan.Inputs) {
		if t.spec.To != value.Never {
			return retry.Permanent(fmt.Errorf("the log no longer covers this range: it needs %s from %s on, and the records before offset %d are gone; choose a later --from",
				t.describe(partition), max(from, 0), extent.Start))
		}
		if t.plan.Stateful {
			t.warn("the first records of the log are gone, so the earliest results may be partial; they never replace complete ones",
				"input", t.sourceOf(partition), "partition", partition.Partition, "first_offset", extent.Start)
		}
	}
	return t.recordAndApply(op{kind: openOp, partition: partition, offset: extent.Start, end: extent.End, trimmed: extent.Trimmed, name: extent.Identity, at: at})
}

// firstArrival is the earliest arrival time that can bear on a result from the start time on.
func (s *scope) firstArrival(partition record.InputPartition) value.Time {
	if s.metadata.From == value.Beginning || s.plan.Lookback == value.Never ||
		partition.Input == len(s.plan.Inputs) || partition.Partition >= s.metadata.Partitions[partition.Input] {
		return value.Beginning
	}
	if s.plan.Inputs[partition.Input].TimestampBy == nil {
		return s.metadata.From - s.plan.Lookback
	}
	return s.metadata.From - s.plan.Lookback - stream.EarlyLimit
}
