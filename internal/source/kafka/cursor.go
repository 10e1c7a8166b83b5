package kafka

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"tidemark/internal/retry"
	"tidemark/internal/source"
)

// routineErrors is about how many tries a change of leader costs a partition. They are not worth a warning.
const routineErrors = 3

var noTopicID [16]byte

// cursor is where a partition's fetching stands.
type cursor struct {
	next      int64
	end       int64 // the last stable offset as last heard; -1 before that
	batchSize int   // of the largest batch in the last fetch that had one

	identity  string
	topicID   [16]byte
	from      leader // whom we fetch from
	readEpoch int32  // of the record before next; -1 if unknown

	failures   int  // in a row
	outOfRange bool // the leader said so, and it is not explained yet
	pending    pendingFailure
	tail       compactedTail
	slow       bool // a short fetch gave nothing of a backlog, and the partition has not caught up since
}

// epoch is unknown on a broker that does not name its leaders' epochs, since those in its batches cannot be checked.
func (c *cursor) epoch() source.Epoch {
	if c.from.epoch < 0 {
		return 0
	}
	return source.Epoch(max(c.readEpoch+1, 0))
}

func (c *cursor) atEnd() bool { return c.end >= 0 && c.next >= c.end }

// accept takes the partition's part of the response to a request that was sent at that time.
func (pr *partitionReader) accept(p *partitionResponse, sent time.Time, throttled bool) error {
	if p == nil {
		return nil
	}
	if err := kerr.ErrorForCode(p.code); err != nil {
		return err
	}
	if change := pr.newLeader.Load(); change != nil && change.concerns(pr.from) {
		pr.log.logger.Warn("a broker still answers as the leader of a partition that has another; following the new one",
			"topic", pr.topic, "partition", pr.id.Partition, "broker", pr.from.NodeID)
		return *change
	}
	found := validateBatches(p.batches, pr.next, p.aborted)
	if found.err != nil && found.next == pr.next {
		return pr.failIfLasting(damaged, "%s cannot be read at offset %d: %w each time that it is fetched; "+
			"repair the partition from another replica", pr, pr.next, found.err)
	}
	pr.failures, pr.pending = 0, pendingFailure{}
	if found.largest > 0 {
		pr.batchSize = found.largest
	}
	previousEnd := pr.end
	if pr.end = p.stable; p.stable < 0 { // a broker without transactions
		pr.end = p.high
	}
	pr.slow = pr.slow && found.next < pr.end
	switch {
	case found.next > pr.next:
		pr.next, pr.readEpoch, pr.tail = found.next, found.epoch, compactedTail{}
		pr.deliver(delivery{batches: p.batches[:found.whole], buffer: p.buffer.share(), next: pr.next, end: pr.end, epoch: pr.epoch()})
		return nil
	case p.high == pr.next: // perhaps quiet
	case pr.end == pr.next && previousEnd != pr.end: // caught up, but behind an open transaction
		pr.deliver(delivery{next: pr.next, end: pr.end, epoch: pr.epoch()})
	case pr.next < pr.end && len(p.batches) == 0 && p.exemptFromLimit && !throttled:
		if pr.slow = true; pr.tail.since.IsZero() {
			pr.tail = compactedTail{end: pr.end, since: sent}
		} else if time.Since(pr.tail.since) >= confirmAfter {
			pr.tail.lasting = true
			return errNoRecords
		}
	}
	pr.leader.Load().noteEmpty(emptyFetch{pr, pr.from, pr.next, pr.epoch(), sent, p.high == pr.next && !throttled}, previousEnd < 0)
	return nil
}

// recordError records a failure, and reports whether the partition is worth another try.
func (pr *partitionReader) recordError(err error) bool {
	if pr.closed.Load() {
		return false
	}
	if !retry.IsPermanent(err) && !errors.As(err, new(unconfirmed)) {
		err = pr.fetcher.cluster.Classify(fmt.Errorf("%s: %w", pr, err))
	}
	if retry.IsPermanent(err) {
		pr.fail(err)
		return false
	}
	if pr.failures++; pr.failures > routineErrors {
		pr.log.warnings.Failure("cannot read from Kafka; trying again", err)
	}
	return true
}
