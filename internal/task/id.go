package task

import (
	"fmt"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream"
)

// Kind is the part that a task plays in its job's shape.
type Kind uint8

// The kinds of task.
const (
	Whole       Kind = iota // the only task of the Whole shape
	Partitioned             // runs the query over one partition number of every input
	Sender                  // reads one input partition, and sends its rows to the internal topic
	Receiver                // runs the keyed operators over one partition of the internal topic
	Gatherer                // runs the global operators over the partition after the receivers'
)

// ID identifies a task within its run.
type ID struct {
	Kind      Kind
	Input     int    // of a Sender
	Topic     string // of a Sender whose input has several
	Partition int32  // of any but the Whole task and the Gatherer
}

// String gives the name under which the task is stored and shown: all, p3, s0.3, s0.3.orders, r2 or g.
func (id ID) String() string {
	switch id.Kind {
	case Partitioned:
		return fmt.Sprintf("p%d", id.Partition)
	case Sender:
		if id.Topic != "" {
			return fmt.Sprintf("s%d.%d.%s", id.Input, id.Partition, id.Topic)
		}
		return fmt.Sprintf("s%d.%d", id.Input, id.Partition)
	case Receiver:
		return fmt.Sprintf("r%d", id.Partition)
	case Gatherer:
		return "g"
	default:
		return "all"
	}
}

// ParseID reads what String gives.
func ParseID(name string) (ID, error) {
	var id ID
	scans := func(format string, into ...any) bool {
		_, err := fmt.Sscanf(name, format, into...)
		return err == nil
	}
	switch {
	case scans("p%d", &id.Partition):
		id.Kind = Partitioned
	case scans("s%d.%d.%s", &id.Input, &id.Partition, &id.Topic), scans("s%d.%d", &id.Input, &id.Partition):
		id.Kind = Sender
	case scans("r%d", &id.Partition):
		id.Kind = Receiver
	case name == "g":
		id.Kind = Gatherer
	}
	if id.String() != name {
		return ID{}, fmt.Errorf("%q is not the name of a task", name)
	}
	return id, nil
}

// Of gives the task that reads a partition. The input after the plan's last is the internal topic.
func Of(p *plan.Plan, partition record.InputPartition) ID {
	switch {
	case p.Shape == plan.Whole:
		return ID{}
	case p.Shape == plan.Partitioned:
		return ID{Kind: Partitioned, Partition: partition.Partition}
	case partition.Input == len(p.Inputs) && p.Gathers && int(partition.Partition) == p.Receivers:
		return ID{Kind: Gatherer}
	case partition.Input == len(p.Inputs):
		return ID{Kind: Receiver, Partition: partition.Partition}
	default:
		return ID{Kind: Sender, Input: partition.Input, Topic: p.Topics[partition.Topic], Partition: partition.Partition}
	}
}

func (id ID) role() stream.Role {
	return [...]stream.Role{Whole: stream.Entire, Partitioned: stream.Entire, Sender: stream.Sender, Receiver: stream.Receiver, Gatherer: stream.Gatherer}[id.Kind]
}

// number is the partition number of a task that has one to itself, or else 0.
func (id ID) number() int32 {
	if id.Kind == Sender {
		return 0
	}
	return id.Partition
}

// concerns picks out the partitions that the task reads, and for a receiver also those that its senders read.
func (id ID) concerns(p *plan.Plan, partitions []record.InputPartition) []record.InputPartition {
	return slices.DeleteFunc(slices.Clone(partitions), func(partition record.InputPartition) bool {
		return Of(p, partition) != id && (id.Kind != Receiver || partition.Input == len(p.Inputs))
	})
}

// Sends reports whether the task is a sender.
func (id ID) Sends() bool { return id.Kind == Sender }

// Receives reports whether the task reads the internal topic.
func (id ID) Receives() bool { return id.Kind == Receiver || id.Kind == Gatherer }

// internalPartition is the partition that a task reads, if it Receives.
func (id ID) internalPartition(p *plan.Plan) record.InputPartition {
	if id.Kind == Gatherer {
		return record.InputPartition{Input: len(p.Inputs), Partition: int32(p.Receivers)}
	}
	return record.InputPartition{Input: len(p.Inputs), Partition: id.Partition}
}

// InputName names the input of a partition, which may be the internal topic.
func InputName(p *plan.Plan, input int) string {
	if input == len(p.Inputs) {
		return "(internal)"
	}
	return p.Inputs[input].Alias
}
