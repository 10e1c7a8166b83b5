package task

import (
	"fmt"
	"strings"

	"tidemark/internal/record"
)

// Progress gives how many offsets the task has passed since its first start, and how many the log has.
func (s *Status) Progress() (read, total int64) {
	for _, partition := range s.Partitions {
		read, total = read+partition.Next-partition.Start, total+partition.End-partition.Start
	}
	return read, total
}

// DeadLetters counts the records and rows that could not be used, indexed as record.Reasons.
func (s *Status) DeadLetters() (counts [len(record.Reasons)]uint64) {
	for i, reason := range record.Reasons {
		for _, input := range s.Stats.Inputs {
			counts[i] += input.SetAside[i]
		}
		switch reason {
		case record.RunTime:
			for _, step := range s.Stats.Operators {
				counts[i] += step.Errors
			}
		case record.Conversion:
			for _, output := range s.Outputs {
				counts[i] += output.Rejected
			}
		}
	}
	return counts
}

// Summary puts the counters in a few words, leaving out those that are zero.
func (s *Status) Summary() string {
	var events, tombstones, late, outOfOrder, revised uint64
	for _, input := range s.Stats.Inputs {
		events, tombstones = events+input.Events, tombstones+input.Tombstones
		late, outOfOrder, revised = late+input.AdjustedLate, outOfOrder+input.AdjustedOutOfOrder, revised+input.Revised
	}
	parts := []string{fmt.Sprintf("%d events read", events)}
	for _, output := range s.Outputs {
		parts = append(parts, fmt.Sprintf("%d rows to %s", output.Written, output.Name))
	}
	mention := func(count uint64, what string) {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, what))
		}
	}
	mention(tombstones, "tombstones")
	mention(revised, "came late and revised results")
	mention(late, "re-stamped as late")
	mention(outOfOrder, "re-stamped as out of order")
	for i, count := range s.DeadLetters() {
		mention(count, "set aside ("+string(record.Reasons[i])+")")
	}
	return strings.Join(parts, ", ")
}
