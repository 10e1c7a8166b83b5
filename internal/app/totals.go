package app

import (
	"context"
	"fmt"

	"tidemark/internal/task"
)

// Totals sums the counters of every task that this instance holds or has held, so they never fall.
func (in *Instance) Totals() task.Status {
	totals := task.NewTotals(in.Plan)
	in.mutex.Lock()
	defer in.mutex.Unlock()
	totals.Add(in.departed)
	for _, running := range in.tasks {
		totals.Add(*running.status.Load())
	}
	return totals
}

// retire removes a stopped task. Its counts stay, and its state does not.
func (in *Instance) retire(name string) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	in.departed.Add(*in.tasks[name].status.Load())
	in.departed.DropState()
	delete(in.tasks, name)
}

// Ends has the offset at which each partition ends, by the Source of its task.PartitionStatus.
type Ends map[string]map[int32]int64

// Backlog counts the offsets still to be read. A task learns of the end only by reading, so its own
// figure goes stale while it is blocked or waiting.
func (e Ends) Backlog(partition task.PartitionStatus) int64 {
	return max(e[partition.Source()][partition.Partition], partition.End) - partition.Next
}

// LogEnds asks the brokers where the partitions end. It gives none for a bounded run, whose ends are fixed.
func (in *Instance) LogEnds(ctx context.Context) (Ends, error) {
	ends := Ends{}
	if in.spec.Bounded {
		return ends, nil
	}
	for i, input := range in.inputs() {
		topics := []string{input.Topic}
		if input.Topics != nil {
			var err error
			if topics, err = input.List(ctx); err != nil {
				return nil, err
			}
		}
		listed, err := input.Cluster.Admin().ListCommittedOffsets(ctx, topics...)
		if err != nil {
			return nil, input.Cluster.Classify(fmt.Errorf("topic %s: %w", input.Topic, err))
		}
		for _, topic := range topics {
			of := task.PartitionStatus{Input: task.InputName(in.Plan, i)}
			if input.Topics != nil {
				of.Topic = topic
			}
			ends[of.Source()] = map[int32]int64{}
			for partition, end := range listed[topic] {
				ends[of.Source()][partition] = end.Offset
			}
		}
	}
	return ends, nil
}
