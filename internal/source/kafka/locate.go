package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// Locate implements source.Log.
func (l *Log) Locate(ctx context.Context, id record.InputPartition, from value.Time) (extent source.Extent, err error) {
	err = l.askLeader(ctx, id, func(ctx context.Context, at leader, topic kmsg.MetadataResponseTopic) (err error) {
		extent, err = locate(ctx, at, from)
		extent.Identity = identityOf(topic.TopicID)
		return err
	})
	return extent, err
}

// TrueEnd implements source.Brokers.
func (l *Log) TrueEnd(ctx context.Context, id record.InputPartition) (end int64, err error) {
	err = l.askLeader(ctx, id, func(ctx context.Context, at leader, _ kmsg.MetadataResponseTopic) (err error) {
		var current epochEnd
		if err = newLeaderCheck(ctx, at.cluster, at.topic).confirm(at); err == nil && at.epoch >= 0 {
			current, err = at.endOfEpoch(ctx, at.epoch)
		}
		if end = current.offset; err == nil && !current.known {
			end, err = at.offset(ctx, logEnd, readUncommitted)
		}
		return err
	})
	return end, err
}

// askLeader is ask, for a question to whichever broker leads a partition at each try.
func (l *Log) askLeader(ctx context.Context, id record.InputPartition, question func(context.Context, leader, kmsg.MetadataResponseTopic) error) error {
	input, name := l.inputs[id.Input], l.TopicOf(id)
	return l.ask(ctx, func(ctx context.Context) error {
		metadata, err := input.Cluster.Describe(ctx, name)
		if err != nil {
			return err
		}
		topic, _ := kafkaconn.TopicIn(metadata, name) // Describe has checked it
		at, err := leaderOf(input.Cluster, metadata, topic, id.Partition)
		if err == nil {
			err = question(ctx, at, topic)
		}
		if err != nil {
			return input.Cluster.Classify(fmt.Errorf("topic %q partition %d: %w", name, id.Partition, err))
		}
		return nil
	})
}

func locate(ctx context.Context, at leader, from value.Time) (source.Extent, error) {
	first, err := at.offset(ctx, logStart, readCommitted)
	if err != nil {
		return source.Extent{}, err
	}
	// The end is read before the time is looked up, so that a record written between the two is not passed over.
	end, err := at.offset(ctx, logEnd, readCommitted)
	start := first
	if err == nil && from > value.UnixEpoch {
		start, err = at.offset(ctx, int64((from-value.UnixEpoch)/value.Millisecond), readCommitted)
	}
	if start < 0 || start > end {
		start = end
	}
	return source.Extent{Start: start, End: end, Trimmed: start == first && first > 0}, err
}

// ask repeats a question until it is answered, is refused for good, or the context ends.
func (l *Log) ask(ctx context.Context, question func(context.Context) error) error {
	failures := 0
	return retry.Do(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		return question(ctx)
	}, func(err error) {
		if failures++; failures > routineErrors {
			l.warnings.Failure("Kafka does not answer; trying again", err)
		}
	})
}
