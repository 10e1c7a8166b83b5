package value

import (
	"cmp"

	"tidemark/internal/invariants"
)

// RowOrder is a row's timestamp and its rank among the rows that share it. It depends only on the log,
// never on batching, and no two rows of one stream have the same.
type RowOrder struct {
	Time      Time   // System.Timestamp()
	Arrival   Time   // the highest arrival time so far in the event's partition; 0 for a window's row
	Offset    int64  // the message's offset; for a window's row, a non-negative hash of its group
	Branch    uint64 // tells apart the rows that one event gave rise to
	Partition uint32 // the partition and input, as made by Lane.Code; for a window's row, the task's partition
	Index     uint32 // the event's position in its message
	// Moved is how far the time rules moved the event from its own time. It ranks results, and never orders rows.
	Moved Time
}

// OwnTime is the time that the row would have had if no rule had adjusted it.
func (p *RowOrder) OwnTime() Time { return p.Time - p.Moved }

// MoveTo adjusts the row's timestamp and keeps its own time.
func (p *RowOrder) MoveTo(t Time) { p.Time, p.Moved = t, t-p.OwnTime() }

// Compare orders places by time, arrival, partition, offset, position in the message and branch.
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

// Child is the place of the nth row derived from the row at p. Children keep their order for three
// generations, and stay distinct and repeatable beyond that.
func (p RowOrder) Child(n int) RowOrder {
	const fanOut = 2_000_003
	p.Branch = p.Branch*fanOut + uint64(n) + 1
	return p
}

// InputPartition is one partition of one input. Input indexes the plan's inputs.
type InputPartition struct {
	Input     int
	Partition int32
}

// MaxInputs is how many inputs Lane.Code has room for.
const MaxInputs = 256

// Code packs the lane so that codes sort by partition, then input.
func (l InputPartition) Code() uint32 { return uint32(l.Partition)*MaxInputs + uint32(l.Input) }

// InputPartitionOf is the inverse of Lane.Code.
func InputPartitionOf(code uint32) InputPartition {
	return InputPartition{Input: int(code % MaxInputs), Partition: int32(code / MaxInputs)}
}

// Batch is a run of rows of one width, stored one after another.
type Batch struct {
	Width  int
	Values []Value
	Orders []RowOrder
}

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.Orders) }

// Row is the values of row i.
func (b *Batch) Row(i int) []Value { return b.Values[i*b.Width : (i+1)*b.Width : (i+1)*b.Width] }

// Append adds a row, sharing what its values point to.
func (b *Batch) Append(row []Value, order RowOrder) {
	b.Values = append(b.Values, row...)
	b.Orders = append(b.Orders, order)
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	clear(b.Values)
	invariants.Spoil(b.Values, Spoilt)
	invariants.Spoil(b.Orders, RowOrder{Time: Beginning, Offset: -1})
	b.Values, b.Orders = b.Values[:0], b.Orders[:0]
}
