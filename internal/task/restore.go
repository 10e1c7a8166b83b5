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
	"tidemark/internal/stream"
	"tidemark/internal/value"
)

// restore claims the task, brings the engine to where the last owner left it, and opens any new partitions.
func (t *attempt) restore() error {
	began := time.Now()
	t.status.Phase = Restoring
	t.publish(began)
	partitions, err := t.log.Partitions(t.running)
	if err != nil {
		return err
	}
	stored, err := t.claim(partitions)
	if err != nil {
		return err
	}
	partitions = t.id.concerns(t.plan, partitions)
	if err := t.checkHistory(partitions, stored.Head > 0); err != nil {
		return err
	}
	if err := t.assemble(); err != nil {
		return err
	}
	journal := stored.Journal
	if err := t.load(stored.State, stored.Format); err != nil {
		return err
	}
	t.noteLoadedKeys()
	if err := t.replay(journal); err != nil || t.finishing {
		return err
	}
	if err := t.openNew(partitions); err != nil {
		return err
	}
	if t.lease != nil {
		t.logger.Info("task restored", "checkpoint_bytes", t.status.CheckpointBytes, "journal_entries", len(journal), "took_ms", time.Since(began).Milliseconds())
	}
	t.status.Phase = Running
	return nil
}

// claim takes the task under a run metadata that was written before the claim, so that Redis cannot go
// back past the run metadata and keep the claim. A first start therefore claims twice.
func (t *attempt) claim(partitions []record.InputPartition) (stored checkpoint.Stored, err error) {
	if t.deps.Store == nil {
		t.runMetadata = t.proposal(partitions)
		return stored, nil
	}
	for {
		var earlier checkpoint.Versioned
		err = t.retry("claiming the task", func(ctx context.Context) (err error) {
			if earlier, err = t.deps.Store.RunMetadata(ctx); err != nil {
				return err
			}
			// Asking the group first stops an instance that wakes from a freeze from taking the task back.
			if err = t.deps.Group.Confirm(ctx, t.id); err == nil {
				t.writer.Owner = rand.Text() // anew, or going back to an earlier claim would go unnoticed
				t.lease, stored, err = t.deps.Store.Claim(ctx, string(t.id), t.writer.Owner)
			}
			return err
		})
		if err != nil {
			return stored, err
		}
		t.head, t.savedHead = stored.Head, stored.Head-uint64(len(stored.Journal))
		if current, err := t.establish(partitions); err != nil || bytes.Equal(earlier.Bytes, current.Bytes) {
			return stored, err
		}
	}
}

// checkHistory finds out from the group's offsets whether the task has run before, though Redis may not know.
func (t *attempt) checkHistory(partitions []record.InputPartition, hasState bool) error {
	ranBefore := hasState
	if !hasState && t.lease != nil && !t.spec.Bounded {
		err := t.retry("reading the group's offsets", func(ctx context.Context) error {
			committed, err := t.deps.Group.Committed(ctx)
			ranBefore = slices.ContainsFunc(partitions, func(partition record.InputPartition) bool {
				_, found := committed[partition]
				return found && TaskOf(t.plan, partition) == t.id
			})
			return err
		})
		if err != nil {
			return err
		}
	}
	if ranBefore && !hasState {
		if err := t.mayRebuild(); err != nil {
			return err
		}
	}
	if !ranBefore || !t.id.Sends() {
		return nil
	}
	extent, err := t.log.Locate(t.running, partitions[0], value.Beginning)
	t.shippedUntil = extent.End
	return err
}

func (t *attempt) mayRebuild() error {
	const lost = "the consumer group has offsets but Redis has no checkpoint, so Redis lost the job's state"
	switch {
	case slices.ContainsFunc(t.spec.Outputs, func(o OutputSpec) bool { return o.Appends }):
		return retry.Permanent(errors.New(lost + ". Reading the log again would append rows twice: restore Redis from a backup, or set `start` to where the outputs end and run `processor reset`"))
	case t.spec.StartNow:
		return retry.Permanent(errors.New(lost + ". With `start: now` the results since the first start would be missing: set `start` to that time, or run `processor reset` to accept the gap"))
	}
	t.logger.Warn(lost + "; rebuilding its results from the log")
	return nil
}

// assemble makes the engine and the sinks.
func (t *attempt) assemble() error {
	t.writer.Generation = t.runMetadata.Generation
	if t.lease != nil {
		t.writer.Journaled = func() uint64 { return t.head }
	}
	config := stream.Config{
		Plan: t.plan, Role: t.id.role(), Rules: t.spec.Rules, Broker: t.spec.Broker, Partition: t.id.number(),
		From: t.runMetadata.From, To: t.spec.To, Emit: t.emit, Pulse: t.pulse, EmitRows: t.deps.EmitRows, Counted: t.status.Stats,
		KeySample: t.keySampleSize(),
		Link:      stream.Link{Generation: t.runMetadata.Generation, Owner: xxh3.HashString(t.writer.Owner), Send: t.collect},
	}
	config.Link.RoutesBySpelling, config.Link.Shuffles = t.routesBySpelling(), t.runMetadata.shuffles(t.plan)
	for i, output := range t.spec.Outputs {
		options := stream.OutputOptions{Ordered: output.Appends}
		if output.Provisional > 0 {
			options.ProvisionalID = output.ID
		}
		config.Outputs = append(config.Outputs, options)
		writer := t.writer
		writer.SoleWriter = t.plan.KeyTrusted && t.plan.Outputs[i].Grouped
		destination, err := t.deps.NewSink(i, writer)
		if err != nil {
			return err
		}
		t.sinks, t.status.Outputs[i].Name = append(t.sinks, destination), t.plan.Outputs[i].Alias
	}
	t.engine, t.letters = stream.New(config), t.deps.NewLetters(t.writer)
	return nil
}

// replay repeats the journal's steps.
func (t *attempt) replay(journal [][]byte) error {
	for _, entry := range journal {
		d := value.Decoder{Bytes: entry}
		steps := loadSteps(&d)
		if d.Err() != nil {
			return damaged(d.Err())
		}
		for _, s := range steps {
			if err := t.take(s); err != nil {
				return err
			}
		}
		if t.engine.PostBytes() > postBytes {
			if err := t.flush(); err != nil {
				return err
			}
		}
		t.publishSometimes(time.Now())
	}
	return nil
}

// openNew opens the partitions and reference data that the task does not have yet, and makes that durable.
func (t *attempt) openNew(partitions []record.InputPartition) error {
	if t.spec.Bounded && len(t.cursors) > 0 {
		t.logger.Info("resuming an interrupted run, over the log as it stood when that began", "began", t.runMetadata.Generation.String())
		partitions = nil
	}
	for _, partition := range partitions {
		if err := t.open(partition); err != nil {
			return err
		}
	}
	if err := t.refreshReferences(); err != nil || t.lease == nil {
		return err
	}
	if err := t.journal(); err != nil {
		return err
	}
	return t.markStarted()
}

// markStarted leaves offsets in Kafka before the task gives anything out. See checkHistory.
func (t *attempt) markStarted() error {
	if t.marked {
		return nil
	}
	err := t.retry("committing the group's offsets", func(ctx context.Context) error {
		return t.deps.Group.Commit(ctx, t.cursors.offsets())
	})
	t.marked = err == nil
	return err
}

func (t *attempt) knows(partition record.InputPartition) bool {
	return t.cursors.of(partition) != nil || slices.ContainsFunc(t.expected, func(s step) bool { return s.partition == partition })
}

func (t *attempt) open(partition record.InputPartition) error {
	if t.knows(partition) {
		return nil
	}
	if TaskOf(t.plan, partition) != t.id {
		return t.decide(step{kind: expectStep, partition: partition})
	}
	from := t.firstArrival(partition)
	extent, at, err := t.locate(partition, from)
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
				"input", t.inputName(partition), "partition", partition.Partition, "first_offset", extent.Start)
		}
	}
	return t.decide(step{kind: openStep, partition: partition, offset: extent.Start, end: extent.End, trimmed: extent.Trimmed, name: extent.Identity, at: at})
}

// firstArrival is the earliest arrival time that can bear on a result from the start time on.
func (t *attempt) firstArrival(partition record.InputPartition) value.Time {
	if t.runMetadata.From == value.Beginning || t.plan.Lookback == value.Never ||
		partition.Input == len(t.plan.Inputs) || partition.Partition >= t.runMetadata.Partitions[partition.Input] {
		return value.Beginning
	}
	if t.plan.Inputs[partition.Input].TimestampBy == nil {
		return t.runMetadata.From - t.plan.Lookback
	}
	return t.runMetadata.From - t.plan.Lookback - stream.EarlyLimit
}
