package stream

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
)

// NewStats gives the counters of a plan that has not run.
func NewStats(p *plan.Plan) Stats { return newStats(p, Stats{}) }

// Add adds the counters and state sizes of another engine of the same plan.
func (s *Stats) Add(other Stats) {
	for i := range min(len(s.Inputs), len(other.Inputs)) {
		s.Inputs[i].Add(&other.Inputs[i])
	}
	for i := range min(len(s.Operators), len(other.Operators)) {
		s.Operators[i].Rows += other.Operators[i].Rows
		s.Operators[i].Errors += other.Operators[i].Errors
		s.Operators[i].StateBytes += other.Operators[i].StateBytes
	}
}

// Add adds other counters.
func (s *InputStats) Add(other *InputStats) {
	s.Messages += other.Messages
	s.Bytes += other.Bytes
	s.Events += other.Events
	s.Tombstones += other.Tombstones
	s.AdjustedLate += other.AdjustedLate
	s.AdjustedOutOfOrder += other.AdjustedOutOfOrder
	s.AdjustedTwice += other.AdjustedTwice
	s.Revised += other.Revised
	s.BehindQuiet += other.BehindQuiet
	for i := range s.SetAside {
		s.SetAside[i] += other.SetAside[i]
	}
	for i := range s.Lateness {
		s.Lateness[i] += other.Lateness[i]
		s.Disorder[i] += other.Disorder[i]
	}
}

// Adjusted counts the events that were given a later time, each once.
func (s *InputStats) Adjusted() uint64 {
	return s.AdjustedLate + s.AdjustedOutOfOrder - s.AdjustedTwice
}

// SetAsideFor counts the records and events that were set aside for one reason.
func (s *InputStats) SetAsideFor(reason record.Reason) uint64 { return s.SetAside[reasonIndex(reason)] }
