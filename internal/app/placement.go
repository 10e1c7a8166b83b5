package app

import (
	"context"
	"slices"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/task"
)

// placement translates between a task's input partitions and the partitions of the cluster that holds the group.
type placement struct {
	plan    *plan.Plan
	cluster *kafkaconn.Cluster
	// inputTopics has the topic of each input and then the internal one; "" for an input in another cluster.
	inputTopics []string
}

// newPlacement puts the group in the job's own cluster, or with the first input if none is there.
func newPlacement(p *Prepared, servers *Servers) placement {
	var clusters []*kafkaconn.Cluster
	for _, input := range p.Plan.Inputs {
		clusters = append(clusters, servers.Cluster(p.Job.Inputs[input.Alias].Kafka))
	}
	at := placement{plan: p.Plan, cluster: clusters[max(slices.Index(clusters, servers.Kafka), 0)]}
	for i, input := range p.Plan.Inputs {
		if at.inputTopics = append(at.inputTopics, ""); clusters[i] == at.cluster {
			at.inputTopics[i] = p.Job.Inputs[input.Alias].Topic
		}
	}
	if p.Plan.Shape == plan.Repartitioned {
		at.inputTopics = append(at.inputTopics, p.InternalTopic())
	}
	return at
}

func (at *placement) topics() []string {
	topics := slices.Compact(slices.Sorted(slices.Values(at.inputTopics)))
	return slices.DeleteFunc(topics, func(topic string) bool { return topic == "" })
}

func (at *placement) taskOf(topic string, partition int32) string {
	// A member with another job file may name a topic that we do not read.
	input := max(slices.Index(at.inputTopics, topic), 0)
	own := record.InputPartition{Input: input, Partition: partition}
	if task.Spare(at.plan, own) {
		return ""
	}
	return task.Of(at.plan, own).String()
}

// kindOf sets a repartitioned job's receivers apart from its senders, so that each instance gets its share of both.
func (at *placement) kindOf(topic string) int {
	const receivers, others = 0, 1
	if slices.Index(at.inputTopics, topic) == len(at.plan.Inputs) {
		return receivers
	}
	return others
}

// group is a task's view of the consumer group.
type group struct{ *Instance }

func (g group) Confirm(ctx context.Context, id task.ID) error {
	return g.member.Load().Confirm(ctx, id.String())
}

func (g group) Commit(ctx context.Context, offsets map[record.InputPartition]int64) error {
	byTopic := map[string]map[int32]int64{}
	for partition, offset := range offsets {
		topic := g.inputTopics[partition.Input]
		if topic == "" {
			continue
		}
		if byTopic[topic] == nil {
			byTopic[topic] = map[int32]int64{}
		}
		if other, found := byTopic[topic][partition.Partition]; !found || offset < other {
			byTopic[topic][partition.Partition] = offset
		}
	}
	return g.member.Load().Commit(ctx, byTopic)
}

func (g group) Committed(ctx context.Context) (map[record.InputPartition]int64, error) {
	byTopic, err := g.cluster.GroupOffsets(ctx, g.spec.Run)
	offsets := map[record.InputPartition]int64{}
	for input, topic := range g.inputTopics {
		for partition, offset := range byTopic[topic] {
			offsets[record.InputPartition{Input: input, Partition: partition}] = offset
		}
	}
	return offsets, err
}
