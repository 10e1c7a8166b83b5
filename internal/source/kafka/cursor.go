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
	doubt      doubt
	gap        gap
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

// accept takes the partition's part of the reply to a request that was sent at that time.
func (ln *partitionReader) accept(p *part, sent time.Time, throttled bool) error {
	if p == nil {
		return nil
	}
	if err := kerr.ErrorForCode(p.code); err != nil {
		return err
	}
	if news := ln.news.Load(); news != nil && news.concerns(ln.from) {
		ln.log.logger.Warn("a broker still answers as the leader of a partition that has another; following the new one",
			"topic", ln.topic, "partition", ln.id.Partition, "broker", ln.from.NodeID)
		return *news
	}
	found := surveyBatches(p.batches, ln.next, p.aborted)
	if found.err != nil && found.next == ln.next {
		return ln.suspect(damaged, "%s cannot be read at offset %d: %w each time that it is fetched; "+
			"repair the partition from another replica", ln, ln.next, found.err)
	}
	ln.failures, ln.doubt = 0, doubt{}
	if found.largest > 0 {
		ln.batchSize = found.largest
	}
	heard := ln.end
	if ln.end = p.stable; p.stable < 0 { // a broker without transactions
		ln.end = p.high
	}
	ln.slow = ln.slow && found.next < ln.end
	switch {
	case found.next > ln.next:
		ln.next, ln.readEpoch, ln.gap = found.next, found.epoch, gap{}
		ln.deliver(segment{batches: p.batches[:found.whole], buffer: p.buffer.share(), next: ln.next, end: ln.end, epoch: ln.epoch()})
		return nil
	case p.high == ln.next: // perhaps quiet
	case ln.end == ln.next && heard != ln.end: // caught up, but behind an open transaction
		ln.deliver(segment{next: ln.next, end: ln.end, epoch: ln.epoch()})
	case ln.next < ln.end && len(p.batches) == 0 && p.foremost && !throttled:
		if ln.slow = true; ln.gap.since.IsZero() {
			ln.gap = gap{end: ln.end, since: sent}
		} else if time.Since(ln.gap.since) >= doubtFor {
			ln.gap.lasting = true
			return errGap
		}
	}
	ln.leader.Load().noteEmpty(emptyFetch{ln, ln.from, ln.next, ln.epoch(), sent, p.high == ln.next && !throttled}, heard < 0)
	return nil
}

// stumble records a failure, and reports whether the partition is worth another try.
func (ln *partitionReader) stumble(err error) bool {
	if ln.closed.Load() {
		return false
	}
	if !retry.IsPermanent(err) && !errors.As(err, new(unconfirmed)) {
		err = ln.fetcher.cluster.Classify(fmt.Errorf("%s: %w", ln, err))
	}
	if retry.IsPermanent(err) {
		ln.fail(err)
		return false
	}
	if ln.failures++; ln.failures > routineErrors {
		ln.log.warnings.warn("cannot read from Kafka; trying again", err)
	}
	return true
}
