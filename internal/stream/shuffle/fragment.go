package shuffle

import (
	"tidemark/internal/record"
	"tidemark/internal/value"
)

const (
	// fragmentVersion 2 reads as 1 does, but has forms that a receiver of the first release would misread. So that one stops.
	fragmentVersion = 2
	// maxFragmentBytes keeps a fragment under the 1 MB that brokers allow by default.
	maxFragmentBytes = 900 << 10
)

// Kinds of entry in a shuffle batch, each followed by the index of its shuffle.
const (
	rowEntry     = iota // a RowOrder and a row
	partialEntry        // a time within the slice, a key and a group
)

// Fragment is the header of one piece of a shuffle batch. The piece's bytes follow it.
type Fragment struct {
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

func (p *Fragment) save(e *value.Encoder) {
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

// LoadFragment reads a header, and leaves d at the bytes that follow it.
func LoadFragment(d *value.Decoder) Fragment {
	if version := d.Uint(); version == 0 || version > fragmentVersion {
		d.Fail()
	}
	return Fragment{
		generation: d.Time(), owner: d.Word(), partition: record.InputPartitionOf(uint32(d.Uint())),
		origin: d.Int(), from: d.Int(), to: d.Int(), watermark: d.Time(), completeFrom: d.Time(),
		partials: d.Bool(), piece: d.Uint(), pieces: d.Uint(),
	}
}
