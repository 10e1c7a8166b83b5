package task

import (
	"fmt"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream"
)

// TaskID names a task: "all" in the Whole shape, "p3" for a partition number, "s0.3" for the sender of
// an input's partition, and "r2" for a receiver.
type TaskID string

// TaskOf gives the task that reads a partition. The input after the plan's last is the internal topic.
func TaskOf(p *plan.Plan, partition record.InputPartition) TaskID {
	switch {
	case p.Shape == plan.Whole:
		return "all"
	case p.Shape == plan.Partitioned:
		return TaskID(fmt.Sprintf("p%d", partition.Partition))
	case partition.Input == len(p.Inputs):
		return TaskID(fmt.Sprintf("r%d", partition.Partition))
	default:
		return TaskID(fmt.Sprintf("s%d.%d", partition.Input, partition.Partition))
	}
}

func (id TaskID) role() stream.Role {
	switch id[0] {
	case 's':
		return stream.Sender
	case 'r':
		return stream.Receiver
	default:
		return stream.Entire
	}
}

// number is the partition number of a task that has one to itself, or else 0.
func (id TaskID) number() (n int32) {
	if id[0] == 'p' || id[0] == 'r' {
		_, _ = fmt.Sscan(string(id[1:]), &n)
	}
	return n
}

// concerns picks out the partitions that the task reads, and for a receiver also those that its senders read.
func (id TaskID) concerns(p *plan.Plan, partitions []record.InputPartition) []record.InputPartition {
	return slices.DeleteFunc(slices.Clone(partitions), func(partition record.InputPartition) bool {
		return TaskOf(p, partition) != id && (id.role() != stream.Receiver || partition.Input == len(p.Inputs))
	})
}

// Sends reports whether the task feeds the internal topic.
func (id TaskID) Sends() bool { return id.role() == stream.Sender }

// InputName names the input of a partition, which may be the internal topic.
func InputName(p *plan.Plan, input int) string {
	if input == len(p.Inputs) {
		return "(internal)"
	}
	return p.Inputs[input].Alias
}
