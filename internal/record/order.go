package record

import (
	"cmp"

	"tidemark/internal/value"
)

// RowOrder is a row's timestamp and its rank among the rows that share it. It depends only on the log,
// never on batching, and no two rows of one stream have the same.
type RowOrder struct {
	Time      value.Time // System.Timestamp(), except in a change; see AddedAt
	Arrival   value.Time // the highest arrival time so far in the event's partition; 0 for a window's row
	Offset    int64      // the message's offset; for a window's row, a non-negative hash of its group
	Branch    uint64     // tells apart the rows that one event gave rise to
	Partition uint32     // the partition and input, as made by InputPartition.Code; for a window's row, the task's partition
	Index     uint32     // the event's position in its message
	// Moved is how far the time rules moved the event from its own time. It ranks results, and never orders rows.
	Moved value.Time
}

// OwnTime is the time that the row would have had if no rule had adjusted it.
func (p *RowOrder) OwnTime() value.Time { return p.Time - p.Moved }

// MoveTo adjusts the row's timestamp and keeps its own time.
func (p *RowOrder) MoveTo(t value.Time) { p.Time, p.Moved = t, t-p.OwnTime() }

// Compare orders rows by time, arrival, partition, offset, position in the message and branch.
func (p *RowOrder) Compare(q *RowOrder) int {
	switch {
	case p.Time != q.Time:
		return cmp.Compare(p.Time, q.Time)
	case p.Arrival != q.Arrival:
		return cmp.Compare(p.Arrival, q.Arrival)
	case p.Partition != q.Partition:
		return cmp.Compare(p.Partition, q.Partition)
	case p.Offset != q.Offset:
		return cmp.Compare(p.Offset, q.Offset)
	case p.Index != q.Index:
		return cmp.Compare(p.Index, q.Index)
	default:
		return cmp.Compare(p.Branch, q.Branch)
	}
}

// Child is the order of the nth row derived from the row at p. Children keep their order for three
// generations, and stay distinct and repeatable beyond that.
func (p RowOrder) Child(n int) RowOrder {
	const fanOut = 2_000_003
	p.Branch = p.Branch*fanOut + uint64(n) + 1
	return p
}

// Save writes the order. Partition and Index need only 32 bits each, so the two halves of Moved are stored in their
// upper bits. Moved then takes no bytes while it is 0, and orders that were stored without it read as not moved.
func (p *RowOrder) Save(e *value.Encoder) {
	e.Time(p.Time)
	e.Int(int64(p.Arrival - p.Time))
	e.Int(p.Offset)
	e.Uint(p.Branch)
	e.Uint(uint64(p.Moved)>>32<<32 | uint64(p.Partition))
	e.Uint(uint64(p.Moved)<<32 | uint64(p.Index))
}

// LoadRowOrder reads what Save wrote.
func LoadRowOrder(d *value.Decoder) RowOrder {
	t := d.Time()
	p := RowOrder{Time: t, Arrival: t + value.Time(d.Int()), Offset: d.Int(), Branch: d.Uint()}
	partition, index := d.Uint(), d.Uint()
	p.Partition, p.Index, p.Moved = uint32(partition), uint32(index), value.Time(partition>>32<<32|index>>32)
	return p
}
