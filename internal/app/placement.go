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
	plan          *plan.Plan
	cluster       *kafkaconn.Cluster
	inGroup       []bool // for each input, whether it is in that cluster
	internalTopic string // "" unless the shape is Repartitioned
}

// newPlacement puts the group in the job's own cluster, or with the first input if none is there.
func newPlacement(p *Prepared, servers *Servers) placement {
	var clusters []*kafkaconn.Cluster
	for _, input := range p.Plan.Inputs {
		clusters = append(clusters, servers.Cluster(p.Job.Inputs[input.Alias].Kafka))
	}
	at := placement{plan: p.Plan, cluster: clusters[max(slices.Index(clusters, servers.Kafka), 0)]}
	for _, cluster := range clusters {
		at.inGroup = append(at.inGroup, cluster == at.cluster)
	}
	if p.Plan.Shape == plan.Repartitioned {
		at.internalTopic = p.InternalTopic()
	}
	return at
}

// inputsOf lists the inputs that read a topic of the group's cluster. The internal topic comes after the plan's last.
func (at *placement) inputsOf(topic string) (inputs []int) {
	if topic == at.internalTopic {
		return []int{len(at.plan.Inputs)}
	}
	for i, input := range at.plan.Inputs {
		if at.inGroup[i] && input.Reads(topic) {
			inputs = append(inputs, i)
		}
	}
	return inputs
}

func (at *placement) hasSeveralTopics(input int) bool {
	return input < len(at.plan.Inputs) && at.plan.Inputs[input].Topics != nil
}

func (at *placement) taskOf(topic string, partition int32) string {
	inputs := at.inputsOf(topic)
	if len(inputs) == 0 { // a member with another job file has named it
		return ""
	}
	own := record.InputPartition{Input: inputs[0], Partition: partition}
	if task.Spare(at.plan, own) {
		return ""
	}
	id := task.Of(at.plan, own)
	if id.Sends() && at.hasSeveralTopics(own.Input) {
		id.Topic = topic
	}
	return id.String()
}

// kindOf sets a repartitioned job's receivers apart from its senders, so that each instance gets its share of both.
func (at *placement) kindOf(topic string) int {
	const receivers, others = 0, 1
	if topic == at.internalTopic {
		return receivers
	}
	return others
}

// group is a task's view of the consumer group.
type group struct{ *Instance }

func (g group) Confirm(ctx context.Context, id task.ID) error {
	return g.member.Load().Confirm(ctx, id.String())
}

// topicNumbers asks Redis only if an input has several topics.
func (g group) topicNumbers(ctx context.Context) (record.TopicNumbers, error) {
	if !g.plan.HasSeveralTopics() {
		return nil, nil
	}
	standing, err := task.ReadStanding(ctx, g.store)
	return standing.Topics, err
}

// topicOf gives "" for a partition in another cluster.
func (at *placement) topicOf(partition record.InputPartition, numbers record.TopicNumbers) string {
	switch {
	case partition.Input == len(at.plan.Inputs):
		return at.internalTopic
	case !at.inGroup[partition.Input]:
		return ""
	case at.hasSeveralTopics(partition.Input):
		return numbers[partition.Topic]
	default:
		return at.plan.Inputs[partition.Input].Topic
	}
}

func (g group) Commit(ctx context.Context, offsets map[record.InputPartition]int64) error {
	numbers, err := g.topicNumbers(ctx)
	if err != nil {
		return err
	}
	byTopic := map[string]map[int32]int64{}
	for partition, offset := range offsets {
		topic := g.topicOf(partition, numbers)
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
	numbers, err := g.topicNumbers(ctx)
	if err != nil {
		return nil, err
	}
	byTopic, err := g.cluster.GroupOffsets(ctx, g.spec.Run)
	offsets := map[record.InputPartition]int64{}
	for topic, partitions := range byTopic {
		for _, input := range g.inputsOf(topic) {
			id := record.InputPartition{Input: input}
			if g.hasSeveralTopics(input) {
				id.Topic = numbers.Of(topic)
			}
			for id.Partition = range partitions {
				offsets[id] = partitions[id.Partition]
			}
		}
	}
	return offsets, err
}
