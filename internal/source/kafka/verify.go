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
	wayOut          = "run `processor reset` to start afresh from what the topic holds now"
	uncleanElection = "a replica that lacked those records became its leader"
)

// doubtFor is how long bad news must last to be believed. Brokers briefly give stale answers while leaders
// change and while they start. Tests shorten it.
var doubtFor = 5 * time.Second

// trouble is a kind of bad news.
type trouble int

const (
	deleted trouble = iota + 1
	recreated
	truncated
	damaged
)

// doubt is bad news that is not believed yet.
type doubt struct {
	about       trouble
	since, last time.Time
}

// unconfirmed is the error for a doubt.
type unconfirmed struct{ error }

// suspect gives an error that is permanent once the same trouble has been seen again and again for doubtFor.
func (ln *partitionReader) suspect(about trouble, format string, args ...any) error {
	now := time.Now()
	// Two sightings with an outage between them may be two starts of a broker.
	if ln.doubt.about != about || now.Sub(ln.doubt.last) > askTimeout/2 {
		ln.doubt = doubt{about: about, since: now}
	}
	ln.doubt.last = now
	err := fmt.Errorf(format, args...)
	if now.Sub(ln.doubt.since) < doubtFor {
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
func (ln *partitionReader) verify(ctx context.Context, metadata *kmsg.MetadataResponse) (leader, error) {
	topic, err := kafkaconn.TopicIn(metadata, ln.topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return leader{}, ln.suspect(deleted, "topic %q was deleted, with partition %d read up to offset %d; create it again, then %s",
			ln.topic, ln.id.Partition, ln.next, wayOut)
	}
	if err != nil {
		return leader{}, err
	}
	identity := identityOf(topic.TopicID)
	if identity != "" && ln.identity != "" && identity != ln.identity || int(ln.id.Partition) >= len(topic.Partitions) {
		return leader{}, ln.suspect(recreated, "topic %q was deleted and recreated, so offset %d of partition %d means nothing in it; %s",
			ln.topic, ln.next, ln.id.Partition, wayOut)
	}
	at, err := leaderOf(ln.fetcher.cluster, metadata, topic, ln.id.Partition)
	if err == nil && at.epoch != ln.from.epoch {
		err = ln.checkHistory(ctx, at)
	}
	if err == nil && ln.outOfRange {
		err = ln.explainRange(ctx, at)
	}
	if err == nil {
		err = ln.passGap(ctx, at)
	}
	if err == nil {
		err = ln.findEpoch(ctx, at)
	}
	if err != nil {
		return leader{}, err
	}
	if identity != "" {
		ln.identity = identity
	}
	ln.topicID, ln.from, ln.outOfRange = topic.TopicID, at, false
	return at, nil
}

// checkHistory asks a new leader where the epoch of our last batch ends in its log (KIP-320). After an unclean
// election that can be before our position, and the offsets between then name other records.
func (ln *partitionReader) checkHistory(ctx context.Context, at leader) error {
	if ln.readEpoch < 0 || at.epoch < 0 {
		return nil
	}
	if at.epoch < ln.readEpoch {
		if err := newCensus(ctx, at.cluster, ln.topic).confirm(at); err != nil { // the metadata may be a deposed leader's
			ln.redirect(err)
			return err
		}
		return ln.suspect(recreated, "%s is at leader epoch %d, but we read offset %d in epoch %d: the topic was recreated or restored; %s",
			ln, at.epoch, ln.next-1, ln.readEpoch, wayOut)
	}
	end, err := at.endOfEpoch(ctx, ln.readEpoch)
	switch {
	case err != nil || !end.known:
		return err
	case end.offset < ln.next:
		return ln.suspect(truncated, "%s was truncated to offset %d after we had read up to %d: %s; %s", ln, end.offset, ln.next, uncleanElection, wayOut)
	case end.epoch < ln.readEpoch: // its log is long enough, but with an earlier leader's records
		return ln.suspect(truncated, "%s was truncated, and has none of the records of leader epoch %d, which we had read up to offset %d: %s; %s",
			ln, ln.readEpoch, ln.next, uncleanElection, wayOut)
	}
	return nil
}

// findEpoch learns the epoch of the record before the position, for a partition that starts at the end of its log. Without
// it, a log that is cut back and grows again before the partition has read anything would look like the same log.
func (ln *partitionReader) findEpoch(ctx context.Context, at leader) error {
	if ln.readEpoch >= 0 || ln.next == 0 || at.epoch < 0 {
		return nil
	}
	if at.epoch == 0 {
		ln.readEpoch = 0
		return nil
	}
	earlier, err := at.endOfEpoch(ctx, at.epoch-1)
	switch {
	case err != nil || !earlier.known:
	case earlier.offset < ln.next:
		ln.readEpoch = at.epoch
	case earlier.offset == ln.next:
		// A leader that holds no earlier record repeats whatever epoch it is asked about.
		var start int64
		if start, err = at.offset(ctx, logStart, readUncommitted); err == nil && start < ln.next {
			ln.readEpoch = earlier.epoch
		}
	}
	return err
}

// explainRange finds out why the leader called our offset out of range, and gives nil if it is not.
func (ln *partitionReader) explainRange(ctx context.Context, at leader) error {
	start, err := at.offset(ctx, logStart, readUncommitted)
	if err != nil {
		return err
	}
	if ln.next < start { // certain at once, since a log's start never goes back
		return retry.Permanent(fmt.Errorf("%s now starts at offset %d, but the job has read only up to %d: the records between "+
			"were deleted, by retention or by hand; raise the topic's retention, and %s", ln, start, ln.next, wayOut))
	}
	end, err := at.offset(ctx, logEnd, readUncommitted)
	if err != nil {
		return err
	}
	// Under one leader, a log that was too short and has grown since holds other records at our offsets.
	wasShort := ln.doubt.about == truncated && at.epoch >= 0 && at.epoch == ln.from.epoch
	if end < ln.next || wasShort {
		return ln.suspect(truncated, "%s no longer holds what the job read up to offset %d, and now ends at %d: "+
			"it was truncated, recreated or restored from a backup; %s", ln, ln.next, end, wayOut)
	}
	return nil
}
