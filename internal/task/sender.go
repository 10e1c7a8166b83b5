package task

import (
	"context"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	kafkasink "tidemark/internal/sink/kafka"
	"tidemark/internal/stream/shuffle"
	"tidemark/internal/value"
)

const (
	// sendBytes is how many bytes of rows a sender gathers before it sends them, backlog or not.
	sendBytes = 512 << 10
	// paceChunks is about how many chunks a sender may run ahead of the slowest: receivers hold the difference.
	paceChunks = 16
	pacePause  = 5 * time.Millisecond
	// A watermark costs a record for each receiver, so the more there are, the longer a sender rests after sending one.
	restPerReceiver = 4 * time.Millisecond
	longestRest     = 400 * time.Millisecond
)

// sender is the role of a task that reads one input partition and feeds the internal topic.
type sender struct {
	wholeQuery
	readers *readers
	journal journal

	sentUntil int64 // an earlier owner may have sent rows up to this offset
	fragments []kafkasink.Fragment
	restUntil time.Time // until then, only receivers with rows hear the watermark

	chunksSincePace int
	mark            value.Time // its progress when it last fell in with the others; 0 before that
	paced           value.Time // what it last told them
	pacedAt         time.Time
	waits           int
}

func (s *sender) open(reader *partitionReader) {
	s.wholeQuery.open(reader)
	s.engine.Resume(reader.opened.offset, reader.next, s.sentUntil)
}

func (s *sender) resume(partitions []record.InputPartition) error {
	extent, err := s.readers.log.Locate(s.running, partitions[0], value.Beginning)
	s.sentUntil = extent.End
	return err
}

func (s *sender) emitsResults() bool { return false }
func (s *sender) countRead()         { s.chunksSincePace++ }
func (s *sender) sendDue() bool      { return s.engine.PostDue(s.audience()) }
func (s *sender) send() error        { return s.sendTo(shuffle.Everybody) }

func (s *sender) audience() shuffle.Audience {
	if time.Now().Before(s.restUntil) {
		return shuffle.WithRows
	}
	return shuffle.Waiting
}

func (s *sender) sendNews() error {
	audience := s.audience()
	if audience == shuffle.Waiting {
		s.restUntil = time.Now().Add(min(time.Duration(s.plan.Receivers-1)*restPerReceiver, longestRest))
	}
	return s.sendTo(audience)
}

func (s *sender) collect(receiver int, fragment []byte) {
	s.fragments = append(s.fragments, kafkasink.Fragment{Partition: int32(receiver), Bytes: fragment})
}

// sendTo writes what the sender has gathered. It first appends to the journal, even with no new op, to be fenced.
//
// That fence can fail, since Redis may lose a claim in a failover. And a receiver cannot split partial aggregates, so it
// skips a batch of them that overlaps what it has. So after sending any, the sender also asks the consumer group,
// which loses nothing, whether it still holds the task:
//
//  1. Sender A freezes at offset 10. B claims the task, and sends 10 to 20.
//  2. Redis fails over and loses B's claim.
//  3. A wakes, finds its own claim standing, and sends partial aggregates for 10 to 30. The receivers skip them.
//  4. If A now sent from 30, or saved a checkpoint there, nobody would ever send 20 to 30. But the group has
//     expelled A, so it gets no further. B is fenced, restores, and sends plain rows from 10.
func (s *sender) sendTo(audience shuffle.Audience) error {
	if err := s.journal.append(); err != nil {
		return err
	}
	if err := s.journal.markStarted(); err != nil {
		return err
	}
	s.fragments = nil
	partials := s.engine.PostTo(audience, s.readers.all[0].next)
	if err := s.writeToInternalTopic(s.fragments); err != nil || !partials {
		return err
	}
	return s.retry("confirming that the task is still ours", func(ctx context.Context) error { return s.deps.Group.Confirm(ctx, s.id) })
}

func (s *scope) writeToInternalTopic(fragments []kafkasink.Fragment) error {
	return s.retry("writing to the internal topic", func(ctx context.Context) error { return s.deps.Shuffle.Send(ctx, fragments) })
}

// pause keeps senders with a backlog close together in event time, since receivers must hold the difference. A sender
// waits while its progress of some chunks ago is still ahead of the slowest one's. The slowest never waits.
func (s *sender) pause() (bool, error) {
	now := time.Now()
	_, progress := s.engine.PartitionTimes(s.readers.all[0].partition())
	if s.readers.all[0].caughtUp(now) {
		progress = value.Never
	}
	changed := (progress == value.Never) != (s.paced == value.Never)
	if !changed && s.chunksSincePace < paceChunks/2 && now.Sub(s.pacedAt) < s.spec.CheckpointInterval {
		return false, nil
	}
	var slowest value.Time
	err := s.retry("keeping pace with the other senders", func(ctx context.Context) (err error) {
		slowest, err = s.deps.Shuffle.Pace(ctx, s.id.String(), progress)
		return err
	})
	s.paced, s.pacedAt = progress, now
	if err != nil {
		return false, err
	}
	if s.chunksSincePace >= paceChunks/2 && progress != value.Never && min(s.mark, progress) > max(slowest, 0) {
		_ = retry.Sleep(s.running, pacePause<<min(s.waits/4, 6))
		s.waits++
		return true, nil
	}
	s.mark, s.chunksSincePace, s.waits = progress, 0, 0
	return false, nil
}
