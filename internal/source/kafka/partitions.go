package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/record"
	"tidemark/internal/retry"
)

// SetTopics implements source.Numbered.
func (l *Log) SetTopics(topics record.TopicNumbers) { l.topics = topics }

// Topics implements source.Numbered.
func (l *Log) Topics() record.TopicNumbers { return l.topics }

// TopicOf names a partition's topic.
func (l *Log) TopicOf(id record.InputPartition) string {
	if id.Topic != 0 {
		return l.topics[id.Topic]
	}
	return l.inputs[id.Input].Topic
}

// Partitions implements source.Log, in one round trip to each cluster. The partitions come by input, topic and partition.
func (l *Log) Partitions(ctx context.Context) ([]record.InputPartition, error) {
	counts := map[*kafkaconn.Cluster]map[string]int32{}
	var partitions []record.InputPartition
	for i, input := range l.inputs {
		if input.Topic == "" {
			continue
		}
		if counts[input.Cluster] == nil {
			err := l.ask(ctx, func(ctx context.Context) (err error) {
				counts[input.Cluster], err = l.count(ctx, input.Cluster)
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		topics, err := input.among(counts[input.Cluster])
		if err == nil && input.Topics != nil {
			err = l.number(topics, counts[input.Cluster])
		}
		if err != nil {
			return nil, retry.Permanent(err)
		}
		for _, topic := range topics {
			id := record.InputPartition{Input: i}
			if input.Topics != nil {
				id.Topic = l.topics.Of(topic)
			}
			for id.Partition = range counts[input.Cluster][topic] {
				partitions = append(partitions, id)
			}
		}
	}
	return partitions, nil
}

func (l *Log) number(topics []string, counts map[string]int32) error {
	for _, topic := range topics {
		if counts[topic] > record.MaxTopicPartitions {
			return fmt.Errorf("topic %q has %d partitions, and one of an input's several topics can have at most %d; give it an input of its own",
				topic, counts[topic], record.MaxTopicPartitions)
		}
	}
	numbers, err := l.topics.With(topics)
	if err == nil {
		l.topics = numbers
	}
	return err
}

// named lists the topics that the job file names.
func (in *Input) named() []string {
	if in.Topics != nil {
		return in.Topics.Names
	}
	return []string{in.Topic}
}

func (in *Input) hasPattern() bool { return in.Topics != nil && in.Topics.Pattern != nil }

// among lists the input's topics, given a count that covers them.
func (in *Input) among(counts map[string]int32) ([]string, error) {
	if !in.hasPattern() {
		return in.named(), nil
	}
	topics := slices.DeleteFunc(slices.Sorted(maps.Keys(counts)), func(topic string) bool { return !in.Topics.Has(topic) })
	if len(topics) == 0 {
		return nil, fmt.Errorf("%s has no topic that matches %s and that this user may describe: create one, or correct the pattern, "+
			"which is a regular expression for the whole name, such as orders-.*", in.Cluster, in.Topic)
	}
	return topics, nil
}

// List names the input's topics as they stand. A topic that is missing, or a pattern that matches none, is a permanent error.
func (in *Input) List(ctx context.Context) ([]string, error) {
	if in.Topic == "" {
		return nil, nil
	}
	counts, err := countTopics(ctx, in.Cluster, in.named(), in.hasPattern())
	if err != nil {
		return nil, err
	}
	topics, err := in.among(counts)
	return topics, retry.Permanent(err)
}

// countTopics counts the partitions of the named topics, or with all of every topic.
func countTopics(ctx context.Context, cluster *kafkaconn.Cluster, named []string, all bool) (map[string]int32, error) {
	if all {
		return cluster.AllPartitions(ctx)
	}
	return cluster.Partitions(ctx, named...)
}

// count gives the partitions of every topic that the inputs have in a cluster, and perhaps of others.
func (l *Log) count(ctx context.Context, cluster *kafkaconn.Cluster) (map[string]int32, error) {
	var named, matched []string
	all := false
	for _, input := range l.inputs {
		if input.Cluster != cluster || input.Topic == "" {
			continue
		}
		if named = append(named, input.named()...); input.hasPattern() {
			all = true
			matched = append(matched, slices.DeleteFunc(slices.Collect(maps.Values(l.topics)), func(topic string) bool { return !input.Topics.Has(topic) })...)
		}
	}
	counts, err := l.counterOf(cluster, named, all).countSince(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	// One answer may come from a broker that is behind, so a topic that it lacks is asked for by name, which is patient.
	for _, topic := range slices.Concat(named, matched) {
		if _, listed := counts[topic]; listed {
			continue
		}
		own, err := cluster.Partitions(ctx, topic)
		if retry.IsPermanent(err) && !slices.Contains(named, topic) {
			return nil, retry.Permanent(fmt.Errorf("topic %q, which the job was reading, was deleted or is now hidden from this user, and may have held "+
				"records that the job had not read; give the user its rights back, or else %s", topic, resetAdvice))
		} else if err != nil {
			return nil, err
		}
		counts = maps.Clone(counts)
		counts[topic] = own[topic]
	}
	return counts, nil
}
