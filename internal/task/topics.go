package task

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"tidemark/internal/checkpoint"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/revision"
	"tidemark/internal/source"
)

// Where an input has several topics, state and the internal topic know each by a number. The run's metadata holds the
// numbers, and a task runs only under metadata that was written before its claim. So a failover that loses a topic's
// number also fences every task that has used it. To a task, a new topic is only more partitions: see checkPartitions.

// numberTopics gives a number to each topic that the inputs now have, and adds those to the run's metadata if there is any.
func (t *attempt) numberTopics() (err error) {
	if !t.plan.HasSeveralTopics() {
		return nil
	}
	t.status.Phase = Restoring
	var stored checkpoint.Versioned
	var metadata runMetadata
	if t.deps.Store != nil {
		err = t.retry("reading the job's state", func(ctx context.Context) (err error) {
			stored, metadata, err = t.awaitTurn(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if stored.Bytes != nil && stored.Format == checkpoint.Format {
			if _, err := openRunMetadata(stored, t.spec, t.plan); err != nil { // another query's numbers are not ours to add to
				return err
			}
		}
		source.SetTopics(t.readers.log, metadata.Topics)
	}
	if _, err = t.readers.log.Partitions(t.running); err != nil {
		return err
	}
	known := metadata.Topics
	if t.plan.Topics = source.TopicsOf(t.readers.log); stored.Format != checkpoint.Format || stored.Bytes == nil || maps.Equal(t.plan.Topics, known) {
		return nil
	}
	metadata.Topics = t.plan.Topics
	proposed := metadata.encode()
	err = t.retry("storing the job's topics", func(ctx context.Context) (err error) {
		stored, err = t.deps.Store.SwapRunMetadata(ctx, stored, proposed)
		return err
	})
	for number, topic := range metadata.Topics {
		if known[number] == "" && err == nil && bytes.Equal(stored.Bytes, proposed) {
			t.logger.Info("a new topic matches an input's pattern, and is read from now on", "topic", topic)
		}
	}
	return err
}

// checkTopicNumbers fails if another topic has turned up since numberTopics, or another task has stored other numbers.
func (t *attempt) checkTopicNumbers() error {
	if !maps.Equal(t.plan.Topics, t.metadata.Topics) || !maps.Equal(t.plan.Topics, source.TopicsOf(t.readers.log)) {
		return errNewPartitions
	}
	return nil
}

// topicsUnder gives the numbers of the topics that a plan still reads.
func topicsUnder(p *plan.Plan, stored record.TopicNumbers) record.TopicNumbers {
	kept := maps.Clone(stored)
	maps.DeleteFunc(kept, func(_ int32, topic string) bool {
		return !slices.ContainsFunc(p.Inputs, func(in *plan.Input) bool { return in.Topics != nil && in.Topics.Has(topic) })
	})
	return kept
}

// carry gives a partition of one plan as an input of another knows it, and reports whether that input has its topic.
func carry(partition record.InputPartition, from, to *plan.Plan, input int) (record.InputPartition, bool) {
	topic := from.TopicOf(partition)
	carried := record.InputPartition{Input: input, Partition: partition.Partition}
	if input < 0 || !to.Inputs[input].Reads(topic) {
		return carried, false
	}
	if to.Inputs[input].Topics != nil {
		carried.Topic = to.Topics.Of(topic)
	}
	return carried, true
}

// asOld gives a partition of the new plan as the old one knew it, if that had its topic.
func asOld(change *revision.Change, partition record.InputPartition) (record.InputPartition, bool) {
	return carry(partition, change.New.Plan, change.Old.Plan, change.Inputs[partition.Input].Old)
}

// unevenTopics describes two topics of one input that have different numbers of partitions, or gives "".
func unevenTopics(p *plan.Plan, partitions []record.InputPartition) string {
	counts := map[record.InputPartition]int{}
	for _, partition := range partitions {
		if partition.Partition = 0; partition.Topic != 0 {
			counts[partition]++
		}
	}
	firsts := map[int]record.InputPartition{}
	for _, partition := range partitions {
		if partition.Topic == 0 || partition.Partition > 0 {
			continue
		}
		if first, found := firsts[partition.Input]; !found {
			firsts[partition.Input] = partition
		} else if counts[first] != counts[partition] {
			return fmt.Sprintf("topic %s has %d partitions and %s has %d", p.TopicOf(first), counts[first], p.TopicOf(partition), counts[partition])
		}
	}
	return ""
}
