package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
)

const (
	resetAdvice     = "run `processor reset` to start afresh from what the topic holds now"
	uncleanElection = "a replica that lacked those records became its leader"
)

// confirmAfter is how long a failure must last before it stops the job. Brokers briefly give stale answers while
// leaders change and while they start. Tests shorten it.
var confirmAfter = 5 * time.Second

// failureKind is a way in which a log can stop being the one that we were reading.
type failureKind int

const (
	deleted failureKind = iota + 1
	recreated
	truncated
	damaged
)

// pendingFailure is a failure that has been seen, but not yet for confirmAfter.
type pendingFailure struct {
	about       failureKind
	since, last time.Time
}

// unconfirmed is the error for a pendingFailure. The call is retried.
type unconfirmed struct{ error }

// failIfLasting gives an error that is permanent once the same failure has been seen again and again for confirmAfter.
func (pr *partitionReader) failIfLasting(about failureKind, format string, args ...any) error {
	now := time.Now()
	// After a long pause the count starts again: a broker that restarted twice may have given a stale answer each time.
	if pr.pending.about != about || now.Sub(pr.pending.last) > askTimeout/2 {
		pr.pending = pendingFailure{about: about, since: now}
	}
	pr.pending.last = now
	err := fmt.Errorf(format, args...)
	if now.Sub(pr.pending.since) < confirmAfter {
		return unconfirmed{fmt.Errorf("not yet confirmed: %w", err)}
	}
	return retry.Permanent(err)
}

// identityOf spells a topic's id as Kafka's tools do.
func identityOf(id [16]byte) string {
	if id == noTopicID {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// verify finds the partition's leader, and checks that its log is still the one that we were reading.
func (pr *partitionReader) verify(ctx context.Context, metadata *kmsg.MetadataResponse) (leader, error) {
	topic, err := kafkaconn.TopicIn(metadata, pr.topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return leader{}, pr.failIfLasting(deleted, "topic %q was deleted, with partition %d read up to offset %d; create it again, then %s",
			pr.topic, pr.id.Partition, pr.next, resetAdvice)
	}
	if err != nil {
		return leader{}, err
	}
	identity := identityOf(topic.TopicID)
	if identity != "" && pr.identity != "" && identity != pr.identity || int(pr.id.Partition) >= len(topic.Partitions) {
		return leader{}, pr.failIfLasting(recreated, "topic %q was deleted and recreated, so offset %d of partition %d means nothing in it; %s",
			pr.topic, pr.next, pr.id.Partition, resetAdvice)
	}
	at, err := leaderOf(pr.fetcher.cluster, metadata, topic, pr.id.Partition)
	if err == nil && at.epoch != pr.from.epoch {
		err = pr.checkHistory(ctx, at)
	}
	if err == nil && pr.outOfRange {
		err = pr.explainRange(ctx, at)
	}
	if err == nil {
		err = pr.skipCompactedTail(ctx, at)
	}
	if err == nil {
		err = pr.findEpoch(ctx, at)
	}
	if err != nil {
		return leader{}, err
	}
	if identity != "" {
		pr.identity = identity
	}
	pr.topicID, pr.from, pr.outOfRange = topic.TopicID, at, false
	return at, nil
}

// checkHistory asks a new leader where the epoch of our last batch ends in its log (KIP-320). After an unclean
// election that can be before our position, and the offsets between then name other records.
func (pr *partitionReader) checkHistory(ctx context.Context, at leader) error {
	if pr.readEpoch < 0 || at.epoch < 0 {
		return nil
	}
	if at.epoch < pr.readEpoch {
		if err := newLeaderCheck(ctx, at.cluster, pr.topic).confirm(at); err != nil { // the metadata may be a stale leader's
			pr.redirect(err)
			return err
		}
		return pr.failIfLasting(recreated, "%s is at leader epoch %d, but we read offset %d in epoch %d: the topic was recreated or restored; %s",
			pr, at.epoch, pr.next-1, pr.readEpoch, resetAdvice)
	}
	end, err := at.endOfEpoch(ctx, pr.readEpoch)
	switch {
	case err != nil || !end.known:
		return err
	case end.offset < pr.next:
		return pr.failIfLasting(truncated, "%s was truncated to offset %d after we had read up to %d: %s; %s", pr, end.offset, pr.next, uncleanElection, resetAdvice)
	case end.epoch < pr.readEpoch: // its log is long enough, but with an earlier leader's records
		return pr.failIfLasting(truncated, "%s was truncated, and has none of the records of leader epoch %d, which we had read up to offset %d: %s; %s",
			pr, pr.readEpoch, pr.next, uncleanElection, resetAdvice)
	}
	return nil
}

// findEpoch learns the epoch of the record before the position, for a partition that starts at the end of its log. Without
// it, a log that is cut back and grows again before the partition has read anything would look like the same log.
func (pr *partitionReader) findEpoch(ctx context.Context, at leader) error {
	if pr.readEpoch >= 0 || pr.next == 0 || at.epoch < 0 {
		return nil
	}
	if at.epoch == 0 {
		pr.readEpoch = 0
		return nil
	}
	earlier, err := at.endOfEpoch(ctx, at.epoch-1)
	switch {
	case err != nil || !earlier.known:
	case earlier.offset < pr.next:
		pr.readEpoch = at.epoch
	case earlier.offset == pr.next:
		// A leader that holds no earlier record repeats whatever epoch it is asked about.
		var start int64
		if start, err = at.offset(ctx, logStart, readUncommitted); err == nil && start < pr.next {
			pr.readEpoch = earlier.epoch
		}
	}
	return err
}

// explainRange finds out why the leader called our offset out of range, and gives nil if it is not.
func (pr *partitionReader) explainRange(ctx context.Context, at leader) error {
	start, err := at.offset(ctx, logStart, readUncommitted)
	if err != nil {
		return err
	}
	if pr.next < start { // certain at once, since a log's start never goes back
		return retry.Permanent(fmt.Errorf("%s now starts at offset %d, but the job has read only up to %d: the records between "+
			"were deleted, by retention or by hand; raise the topic's retention, and %s", pr, start, pr.next, resetAdvice))
	}
	end, err := at.offset(ctx, logEnd, readUncommitted)
	if err != nil {
		return err
	}
	// Under one leader, a log that was too short and has grown since holds other records at our offsets.
	wasShort := pr.pending.about == truncated && at.epoch >= 0 && at.epoch == pr.from.epoch
	if end < pr.next || wasShort {
		return pr.failIfLasting(truncated, "%s no longer holds what the job read up to offset %d, and now ends at %d: "+
			"it was truncated, recreated or restored from a backup; %s", pr, pr.next, end, resetAdvice)
	}
	return nil
}
