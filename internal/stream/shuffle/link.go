package shuffle

import (
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Link connects the two sides of a Repartitioned plan.
type Link struct {
	Generation value.Time // fragments of other generations are ignored
	// Owner tells this sender's fragments from those of a stale owner of its task.
	Owner uint64
	// RoutesBySpelling sends '7' where the first release did, which may be another receiver than that of 7.
	RoutesBySpelling bool
	// Shuffles numbers the plan's shuffles, alike in all tasks. If it is nil, they go by the plan's order.
	Shuffles []*plan.Shuffle
	// Send takes a fragment for a receiver, and owns its bytes.
	Send func(receiver int, fragment []byte)
}

// numbered lists the plan's shuffles, each at the number that entries know it by.
func (l *Link) numbered(p *plan.Plan) (shuffles []*plan.Shuffle) {
	if l.Shuffles != nil {
		return l.Shuffles
	}
	for _, op := range p.Operators {
		if shuffle, ok := op.(*plan.Shuffle); ok {
			shuffles = append(shuffles, shuffle)
		}
	}
	return shuffles
}

// Progress is how far a sender has come in time.
type Progress struct {
	Partition record.InputPartition // the one that it reads
	Watermark value.Time
	// CompleteFrom is the time before which results may lack events, because the partition's first records were gone.
	CompleteFrom value.Time
}
