package task

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"tidemark/internal/migrate"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/stream"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

const (
	// restFactor stretches the interval so that checkpoints take under a tenth of the running time.
	restFactor = 12
	// maxIdleEntries is how long the journal of a task that reads nothing grows before it is folded in.
	maxIdleEntries  = 30
	noteworthyBytes = 16 << 20
)

type savedCheckpoint struct {
	head        uint64
	bytes       int
	pause, took time.Duration
	err         error
}

// settle gives out everything, and confirms that it is all still there.
func (t *attempt) settle() error {
	err := t.flush()
	if err == nil && t.id.Sends() {
		err = t.post()
	}
	if err == nil && t.lease != nil {
		// This entry follows the writes. If Redis goes back past them after Verify, it goes too, and Save fails.
		if err = t.checkPartitions(); err == nil {
			err = t.journal()
		}
	}
	for i := 0; err == nil && i < len(t.sinks); i++ {
		err = t.retry("confirming the writes to output "+t.status.Outputs[i].Name, t.sinks[i].Verify)
	}
	if err == nil {
		err = t.retry("confirming the dead letters", t.letters.Verify)
	}
	return err
}

func (t *attempt) checkpointSometimes(now time.Time) error {
	if t.lease == nil {
		t.checkpointAt = time.Time{}
		return nil
	}
	select {
	case saved := <-t.saving:
		return t.noteSaved(saved)
	default:
	}
	if now.Before(t.checkpointAt) {
		return nil
	}
	t.checkpointAt = now.Add(t.spec.CheckpointInterval)
	if t.saving != nil {
		return nil
	}
	if err := t.settle(); err != nil {
		return err
	}
	if !t.readSinceCheckpoint && t.head-t.savedHead < maxIdleEntries {
		t.status.CheckpointAt = now
		return nil
	}
	return t.beginCheckpoint()
}

// beginCheckpoint copies the state and stores the copy in the background. It must follow settle.
func (t *attempt) beginCheckpoint() error {
	if err := t.keepReferences(); err != nil {
		return err
	}
	began := time.Now()
	segments := t.encode()
	saved := savedCheckpoint{head: t.head, bytes: state.Size(segments), pause: time.Since(began)}
	offsets, saving := t.cursors.offsets(), make(chan savedCheckpoint, 1)
	t.saving, t.readSinceCheckpoint, t.defined = saving, false, false
	go func() {
		saved.err = t.lease.Save(t.working, saved.head, segments)
		saved.took = time.Since(began)
		if saved.err == nil {
			t.commit(offsets)
		}
		saving <- saved
	}()
	return nil
}

// commit is only for lag tools, so a failure waits for the next checkpoint.
func (t *task) commit(offsets map[record.InputPartition]int64) {
	ctx, cancel := context.WithTimeout(t.working, time.Second)
	defer cancel()
	if err := t.deps.Group.Commit(ctx, offsets); err != nil {
		t.logger.Debug("offsets were not committed", "error", err.Error())
	}
}

// noteSaved takes the outcome of a checkpoint. One that failed in passing costs only a longer replay.
func (t *attempt) noteSaved(saved savedCheckpoint) error {
	t.saving = nil
	if saved.err != nil {
		if mustRestore(saved.err) || retry.IsPermanent(saved.err) {
			return saved.err
		}
		t.readSinceCheckpoint = true
		t.status.Retries++
		t.warn("checkpoint failed and will be tried again", "error", saved.err.Error())
		return nil
	}
	now := time.Now()
	t.savedHead = saved.head
	t.status.CheckpointAt, t.status.CheckpointBytes, t.status.CheckpointTook = now, saved.bytes, saved.took
	if rested := now.Add(restFactor * saved.took); rested.After(t.checkpointAt) {
		t.checkpointAt = rested
	}
	level := slog.LevelDebug
	if saved.bytes >= noteworthyBytes {
		level = slog.LevelInfo
	}
	t.logger.Log(t.working, level, "checkpoint saved", "bytes", saved.bytes, "pause_ms", saved.pause.Milliseconds(), "took_ms", saved.took.Milliseconds())
	return nil
}

func (t *attempt) lastCheckpoint() error {
	if t.lease == nil || t.working.Err() != nil {
		return t.working.Err()
	}
	if t.saving != nil {
		if err := t.noteSaved(<-t.saving); err != nil {
			return err
		}
	}
	if err := t.settle(); err != nil {
		return err
	}
	if err := t.beginCheckpoint(); err != nil {
		return err
	}
	saved := <-t.saving
	if err := t.noteSaved(saved); err != nil {
		return err
	}
	return saved.err
}

// encode gives the task's state: a segment with its cursors and the steps that still stand, and then the engine's.
func (t *attempt) encode() []state.Segment {
	var e value.Encoder
	e.Len(len(t.cursors))
	for _, c := range t.cursors {
		c.opened.save(&e)
		e.Int(c.next)
		e.Bool(c.finished)
	}
	standing := slices.Clone(t.expected)
	for _, alias := range slices.Sorted(maps.Keys(t.references)) {
		standing = append(standing, step{kind: referenceStep, name: alias, versions: t.references[alias].versions})
	}
	saveSteps(append(standing, t.cursors.epochSteps()...), &e)
	return append([]state.Segment{{LastGroup: state.KeyGroups - 1, Bytes: e.Bytes}}, t.engine.Save()...)
}

func (t *attempt) load(segments []state.Segment, format int) error {
	if t.status.CheckpointBytes = state.Size(segments); len(segments) == 0 {
		return nil
	}
	d := value.Decoder{Bytes: segments[0].Bytes}
	var saved cursors
	for range d.Len() {
		saved = append(saved, &cursor{opened: loadStep(&d), next: d.Int(), finished: d.Bool()})
	}
	standing := loadSteps(&d)
	if d.Err() != nil {
		return damaged(d.Err())
	}
	if err := t.loadEngine(d.Bytes, segments[1:], format); err != nil {
		return err
	}
	saved.date(standing)
	for _, c := range saved {
		c.end = c.next
		t.addCursor(c)
	}
	for _, s := range standing {
		if err := t.take(s); err != nil {
			return err
		}
	}
	return nil
}

// loadEngine reads segments or, in format 1, the rest of the one run of bytes.
func (t *attempt) loadEngine(rest []byte, segments []state.Segment, format int) error {
	if format == 1 {
		if err := t.runMetadata.checkFormat1(t.plan); err != nil {
			return err
		}
		t.readSinceCheckpoint = true // so that even an idle task soon leaves that format
		return damaged(t.engine.LoadInline(rest, migrate.Order(t.plan)))
	}
	err := t.engine.Load(segments)
	if errors.Is(err, stream.ErrNoState) {
		return otherQuery(nil, []string{err.Error()})
	}
	return damaged(err)
}
