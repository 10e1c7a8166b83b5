package monitor

import (
	"fmt"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// inputPartitions lists the partitions of the inputs' topics that are still being read.
func (s *jobStatus) inputPartitions() (partitions []task.PartitionStatus) {
	for _, t := range s.tasks {
		partitions = append(partitions, t.Partitions...)
	}
	internal := task.InputName(s.plan, len(s.plan.Inputs))
	return slices.DeleteFunc(partitions, func(p task.PartitionStatus) bool { return p.Input == internal || p.Watermark == value.Never })
}

// foremost is the highest watermark of any input partition, on any task.
func (s *jobStatus) foremost() value.Time {
	foremost := value.Beginning
	for _, partition := range s.inputPartitions() {
		foremost = max(foremost, partition.Watermark)
	}
	return foremost
}

// The marks of a partition. Some partition is always last, and that alone earns none.
const (
	holdsTimeBack = "holds time back"
	unused        = "no event yet" // and, having a task to itself, it delays nothing
)

func (s *jobStatus) markOf(partition task.PartitionStatus, foremost value.Time) string {
	switch {
	case !s.plan.Stateful || !partition.CaughtUp || foremost < 0 || partition.Input == task.InputName(s.plan, len(s.plan.Inputs)):
		return ""
	case partition.Watermark < 0 && s.plan.Shape == plan.Partitioned && len(s.plan.Inputs) == 1:
		return unused
	case partition.Watermark < foremost-value.SpanOf(s.allowance()+patience):
		return holdsTimeBack
	}
	return ""
}

// furthestBack finds the partition with that mark whose watermark is lowest, or gives nil.
func (s *jobStatus) furthestBack(mark string) (found *task.PartitionStatus) {
	foremost := s.foremost()
	for _, partition := range s.inputPartitions() {
		if s.markOf(partition, foremost) == mark && (found == nil || partition.Watermark < found.Watermark) {
			found = &partition
		}
	}
	return found
}

func (s *jobStatus) findHeldTime() *verdict {
	partition := s.furthestBack(holdsTimeBack)
	if partition == nil {
		return nil
	}
	detail := "It has had no event yet."
	if partition.Watermark >= 0 {
		detail = "Its time is " + spanText(s.foremost()-partition.Watermark) + " behind the others."
	}
	if s.plan.Shape == plan.Partitioned {
		detail += " Only the results of its own keys wait."
	}
	if detail += " Check its producer."; s.job.Ordering != nil && s.job.Ordering.LateArrival == value.Never {
		detail += " With late_arrival: none a quiet partition holds time back for good; a limit lets time move on."
	}
	return &verdict{warning, fmt.Sprintf("Results are waiting for partition %d of %s", partition.Partition, partition.Source()), detail}
}

func (s *jobStatus) findUnusedPartition() *verdict {
	partition := s.furthestBack(unused)
	if partition == nil {
		return nil
	}
	return &verdict{waiting, fmt.Sprintf("Partition %d of %s has had no event", partition.Partition, partition.Source()),
		"The other partitions' results do not wait for it. If it should have events, check its producer."}
}

// findOldTime goes by the foremost partition, so that one quiet partition is not blamed on every producer's clock.
func (s *jobStatus) findOldTime() *verdict {
	delay, known := delayOf(s.foremost(), s.at)
	if !s.plan.Stateful || !known || !s.measured || delay <= s.allowance()+patience {
		return nil
	}
	cause := "No events are arriving, and with late_arrival: none only later events close a window."
	if s.rates[recordsRead] > 0 {
		cause = "The events now arriving carry old times. Unless this is history being loaded, check the producers' clocks."
	}
	return &verdict{warning, "Event time is " + spanText(value.SpanOf(delay)) + " behind the clock", cause}
}
