package stream

import (
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Link connects the two sides of a Repartitioned plan.
//
// A sender posts each receiver a shuffle batch: everything that a range of its partition's offsets gave for
// that receiver, and the watermark after it. A receiver keeps the next offset that it expects of each
// sender, skips what lies before, and stops at a gap. So the offsets are the sequence numbers, and they
// stay true even if Redis goes back and a sender decides differently the second time.
//
// Partial aggregates cannot be split by offset. So a restored sender ships plain rows until it is past
// anything that an earlier owner could have shipped.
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

func (e *Engine) shuffles() (shuffles []*plan.Shuffle) {
	if e.config.Link.Shuffles != nil {
		return e.config.Link.Shuffles
	}
	for _, op := range e.config.Plan.Operators {
		if shuffle, ok := op.(*plan.Shuffle); ok {
			shuffles = append(shuffles, shuffle)
		}
	}
	return shuffles
}

func (e *Engine) shuffleNumber(op *plan.Shuffle) int { return slices.Index(e.shuffles(), op) }

const (
	// fragmentVersion 2 reads as 1 does, but has forms that a receiver of the first release would misread. So that one stops.
	fragmentVersion = 2
	// maxFragmentBytes keeps a fragment under the 1 MB that brokers allow by default.
	maxFragmentBytes = 900 << 10
)

// Kinds of entry in a shuffle batch, each followed by the index of its shuffle.
const (
	rowEntry     = iota // a place and a row
	partialEntry        // a time within the slice, a key and a group
)

// fragment is the header of one piece of a shuffle batch. The piece's bytes follow it.
type fragment struct {
	generation    value.Time
	owner         uint64
	partition     record.InputPartition
	origin        int64 // the offset at which the sender first started
	from, to      int64
	watermark     value.Time
	completeFrom  value.Time
	partials      bool
	piece, pieces uint64
}

func (p *fragment) save(e *value.Encoder) {
	e.Uint(fragmentVersion)
	e.Time(p.generation)
	e.Word(p.owner)
	e.Uint(uint64(p.partition.Code()))
	e.Int(p.origin)
	e.Int(p.from)
	e.Int(p.to)
	e.Time(p.watermark)
	e.Time(p.completeFrom)
	e.Bool(p.partials)
	e.Uint(p.piece)
	e.Uint(p.pieces)
}

func loadFragment(d *value.Decoder) fragment {
	if version := d.Uint(); version == 0 || version > fragmentVersion {
		d.Fail()
	}
	return fragment{
		generation: d.Time(), owner: d.Word(), partition: record.InputPartitionOf(uint32(d.Uint())),
		origin: d.Int(), from: d.Int(), to: d.Int(), watermark: d.Time(), completeFrom: d.Time(),
		partials: d.Bool(), piece: d.Uint(), pieces: d.Uint(),
	}
}
