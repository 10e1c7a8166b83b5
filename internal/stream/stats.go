package stream

import (
	"math/bits"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/operator"
	"tidemark/internal/value"
)

// Stats counts what an engine has done since it was made. Replayed events count again.
type Stats struct {
	Inputs    []InputStats    // as in the plan
	Operators []OperatorStats // as in the plan
}

// InputStats counts one input's records.
type InputStats struct {
	Messages, Bytes, Events, Tombstones uint64
	AdjustedLate, AdjustedOutOfOrder    uint64
	AdjustedTwice                       uint64                      // events that count in both of those
	Revised                             uint64                      // events behind the watermark that kept their own time
	BehindQuiet                         uint64                      // events that a quiet advance had already passed
	SetAside                            [len(record.Reasons)]uint64 // indexed as record.Reasons
	Lateness                            Histogram                   // arrival time less the event's own
	Disorder                            Histogram                   // how far an event is behind the newest before it
}

// OperatorStats describes one operator.
type OperatorStats = operator.Stats

// Tolerances are the upper bounds of a Histogram's buckets: settings that people would choose.
// Each is at least twice the one before, so a power of two holds at most one of them.
var Tolerances = [...]value.Time{
	0, 100 * value.Millisecond, 500 * value.Millisecond, value.Second, 2 * value.Second, 5 * value.Second,
	10 * value.Second, 30 * value.Second, value.Minute, 2 * value.Minute, 5 * value.Minute, 15 * value.Minute,
	value.Hour, 6 * value.Hour, value.Day, 7 * value.Day,
}

// Histogram counts spans: entry i holds those that Tolerances[i] is the first to cover, and the last entry the rest.
type Histogram [len(Tolerances) + 1]uint64

// firstBucket maps a span's bit length to the first bucket that could hold it, and that bucket's bound.
var firstBucket = func() (table [65]struct {
	index int
	bound value.Time
}) {
	for length := 1; length < 64; length++ {
		index, _ := slices.BinarySearch(Tolerances[:], value.Time(1)<<(length-1))
		table[length].index, table[length].bound = index, value.Never
		if index < len(Tolerances) {
			table[length].bound = Tolerances[index]
		}
	}
	return table
}()

func (h *Histogram) observe(span value.Time) {
	span = max(span, 0)
	bucket := &firstBucket[bits.Len64(uint64(span))]
	h[bucket.index+int(uint64(bucket.bound-span)>>63)]++
}

func newStats(p *plan.Plan, counted Stats) Stats {
	stats := Stats{Inputs: make([]InputStats, len(p.Inputs)), Operators: make([]OperatorStats, len(p.Operators))}
	copy(stats.Inputs, counted.Inputs)
	copy(stats.Operators, counted.Operators)
	for i, op := range p.Operators {
		stats.Operators[i].Name, stats.Operators[i].StateBytes = op.Base().Name, 0
	}
	return stats
}

func reasonIndex(reason record.Reason) int { return slices.Index(record.Reasons[:], reason) }

// Stats gives a copy of the counters, with the present size of each operator's state.
func (e *Engine) Stats() Stats {
	stats := Stats{Inputs: slices.Clone(e.stats.Inputs), Operators: slices.Clone(e.stats.Operators)}
	for i, bytes := range e.measured() {
		stats.Operators[i].StateBytes = bytes
	}
	return stats
}
