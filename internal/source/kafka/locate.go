package kafka

import (
	"context"
	"fmt"

	"tidemark/internal/fault"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// Lanes implements source.Log, in one round trip to each cluster. The lanes come by input, then by partition.
func (l *Log) Lanes(ctx context.Context) ([]value.Lane, error) {
	topics := map[*kafkaconn.Cluster][]string{}
	for _, input := range l.inputs {
		if input.Topic != "" {
			topics[input.Cluster] = append(topics[input.Cluster], input.Topic)
		}
	}
	counts := map[*kafkaconn.Cluster]map[string]int32{}
	for cluster, names := range topics {
		err := l.ask(ctx, func(ctx context.Context) (err error) {
			counts[cluster], err = cluster.Partitions(ctx, names...)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	var lanes []value.Lane
	for i, input := range l.inputs {
		for partition := range counts[input.Cluster][input.Topic] {
			lanes = append(lanes, value.Lane{Input: i, Partition: partition})
		}
	}
	return lanes, nil
}

// Locate implements source.Log.
func (l *Log) Locate(ctx context.Context, id value.Lane, from value.Time) (extent source.Extent, err error) {
	input := l.inputs[id.Input]
	err = l.ask(ctx, func(ctx context.Context) (err error) {
		if extent, err = locate(ctx, input, id.Partition, from); err != nil && !fault.IsPermanent(err) {
			err = input.Cluster.Classify(fmt.Errorf("topic %q partition %d: %w", input.Topic, id.Partition, err))
		}
		return err
	})
	return extent, err
}

func locate(ctx context.Context, input Input, partition int32, from value.Time) (source.Extent, error) {
	metadata, err := input.Cluster.Describe(ctx, input.Topic)
	if err != nil {
		return source.Extent{}, err
	}
	topic, _ := kafkaconn.TopicIn(metadata, input.Topic) // Describe has checked it
	at, err := leaderOf(input.Cluster, metadata, topic, partition)
	if err != nil {
		return source.Extent{}, err
	}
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
	return source.Extent{Identity: identityOf(topic.TopicID), Start: start, End: end, Trimmed: start == first && first > 0}, err
}

// ask repeats a question until it is answered, is refused for good, or the context ends.
func (l *Log) ask(ctx context.Context, question func(context.Context) error) error {
	failures := 0
	return fault.Retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		return question(ctx)
	}, func(err error) {
		if failures++; failures > routineErrors {
			l.warnings.warn("Kafka does not answer; trying again", err)
		}
	})
}
