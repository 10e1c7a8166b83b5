package task

import (
	"context"
	"time"

	"tidemark/internal/retry"
	"tidemark/internal/sink/topic"
	"tidemark/internal/value"
)

const (
	// postBytes is how many bytes of rows a sender gathers before it ships them, backlog or not.
	postBytes = 512 << 10
	// paceChunks is about how many chunks a sender may run ahead of the slowest: receivers hold the difference.
	paceChunks = 16
	pacePause  = 5 * time.Millisecond
)

// sender is the state of a task that feeds the internal topic.
type sender struct {
	shippedUntil int64 // an earlier owner may have shipped up to here
	fragments    []topic.Fragment

	chunksSincePace int
	mark            value.Time // its progress when it last fell in with the others; 0 before that
	paced           value.Time // what it last told them
	pacedAt         time.Time
	waits           int
}

func (t *attempt) collect(receiver int, fragment []byte) {
	t.fragments = append(t.fragments, topic.Fragment{Partition: int32(receiver), Bytes: fragment})
}

// post ships what the sender has gathered. It first proves to Redis that the task is still ours, even with no new step.
//
// Receivers skip partial aggregates that overlap what they have, so after shipping any it asks the group too,
// which does not go back in time as Redis can. Say that sender A freezes at offset 10, and its successor B ships
// up to 20. Redis goes back past B's claim. A wakes, finds its own claim standing, and ships 10 to 30, which receivers
// skip. If A now shipped from 30, or saved a checkpoint there, nobody would ever ship 20 to 30. But the group
// has expelled A, so it gets no further, and B restores and ships plain rows from 10.
func (t *attempt) post() error {
	if err := t.journal(); err != nil {
		return err
	}
	if err := t.markStarted(); err != nil {
		return err
	}
	t.fragments = nil
	partials := t.engine.Post(t.cursors[0].next)
	err := t.retry("writing to the internal topic", func(ctx context.Context) error { return t.deps.Shuffle.Send(ctx, t.fragments) })
	if err != nil || !partials {
		return err
	}
	return t.retry("confirming that the task is still ours", func(ctx context.Context) error { return t.deps.Group.Confirm(ctx, t.id) })
}

// aheadOfOtherSenders makes a sender with a backlog wait while where it was some chunks ago is still
// ahead of another that has one. The slowest never waits.
func (t *attempt) aheadOfOtherSenders() (bool, error) {
	if !t.id.Sends() {
		return false, nil
	}
	now := time.Now()
	_, progress := t.engine.PartitionTimes(t.cursors[0].partition())
	if t.cursors[0].caughtUp(now) {
		progress = value.Never
	}
	changed := (progress == value.Never) != (t.paced == value.Never)
	if !changed && t.chunksSincePace < paceChunks/2 && now.Sub(t.pacedAt) < t.spec.CheckpointInterval {
		return false, nil
	}
	var slowest value.Time
	err := t.retry("keeping pace with the other senders", func(ctx context.Context) (err error) {
		slowest, err = t.deps.Shuffle.Pace(ctx, string(t.id), progress)
		return err
	})
	t.paced, t.pacedAt = progress, now
	if err != nil {
		return false, err
	}
	if t.chunksSincePace >= paceChunks/2 && progress != value.Never && min(t.mark, progress) > max(slowest, 0) {
		_ = retry.Sleep(t.running, pacePause<<min(t.waits/4, 6))
		t.waits++
		return true, nil
	}
	t.mark, t.chunksSincePace, t.waits = progress, 0, 0
	return false, nil
}
