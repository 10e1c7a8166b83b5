package task

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/stream"
)

// NewTotals gives a Status that has counted nothing, to which those of a plan's tasks can be added.
func NewTotals(p *plan.Plan) Status {
	totals := Status{Stats: stream.NewStats(p)}
	for _, output := range p.Outputs {
		totals.Outputs = append(totals.Outputs, OutputStatus{Name: output.Alias})
	}
	return totals
}

// Add adds the counters, state sizes and recent rows of a task of the same plan.
func (s *Status) Add(other Status) {
	s.Stats.Add(other.Stats)
	s.Retries += other.Retries
	s.Restores += other.Restores
	for i := range min(len(s.Outputs), len(other.Outputs)) {
		s.Outputs[i].Written += other.Outputs[i].Written
		s.Outputs[i].Rejected += other.Outputs[i].Rejected
		s.Outputs[i].Recent = mergeRecent(s.Outputs[i].Recent, other.Outputs[i].Recent)
	}
}

// DropState zeroes the state sizes, in the totals of tasks that have gone.
func (s *Status) DropState() {
	for i := range s.Stats.Operators {
		s.Stats.Operators[i].StateBytes = 0
	}
}

// HoldsBack reports whether the task's time waits for the partition while another of its partitions is ahead.
func (s *Status) HoldsBack(partition PartitionStatus) bool {
	return partition.Holding && slices.ContainsFunc(s.Partitions, func(other PartitionStatus) bool { return !other.Holding })
}
