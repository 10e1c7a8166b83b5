package operator

import (
	"math/bits"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// runRows bounds a sorted run. Larger runs are fewer to merge, but leave the cache while they are sorted.
const runRows = 16 * BatchRows

const sharedBytes = 256

// unsortedBuffer gathers the rows of one side of a sorter, in the order that they came, until they are needed.
type unsortedBuffer struct {
	rows        record.Batch
	first, last value.Time
	arena       value.Arena
	contents    int // the bytes that the rows point to
	order, ends []int32
}

func (in *unsortedBuffer) add(rows *record.Batch) {
	if in.rows.Len() == 0 {
		in.rows.Width, in.first, in.last = rows.Width, value.Never, value.Beginning
	}
	for i := range rows.Orders {
		in.first, in.last = min(in.first, rows.Orders[i].Time), max(in.last, rows.Orders[i].Time)
	}
	for i, v := range rows.Values {
		// The rows that a join or an APPLY makes of one event share one copy of its large values.
		if size := v.ContentSize(); size > sharedBytes && i >= rows.Width && v.SharesMemory(rows.Values[i-rows.Width]) {
			in.rows.Values = append(in.rows.Values, in.rows.Values[len(in.rows.Values)-rows.Width])
		} else {
			in.rows.Values, in.contents = append(in.rows.Values, in.arena.Clone(v)), in.contents+size
		}
	}
	in.rows.Orders = append(in.rows.Orders, rows.Orders...)
}

// earliest is the time of the oldest row, or value.Never.
func (in *unsortedBuffer) earliest() value.Time {
	if in.rows.Len() == 0 {
		return value.Never
	}
	return in.first
}

// drain gives the rows in order, in memory of their own.
func (in *unsortedBuffer) drain() record.Batch {
	sorted := record.Batch{Width: in.rows.Width}
	if in.isSorted() {
		sorted.Values, sorted.Orders = slices.Clone(in.rows.Values), slices.Clone(in.rows.Orders)
	} else {
		in.sort()
		sorted.Values, sorted.Orders = make([]value.Value, len(in.rows.Values)), make([]record.RowOrder, in.rows.Len())
		width, from, to := in.rows.Width, in.rows.Values, sorted.Values
		for n, i := range in.order {
			sorted.Orders[n] = in.rows.Orders[i]
			for column := range width { // for so few, a call of copy costs more
				to[n*width+column] = from[int(i)*width+column]
			}
		}
		if in.rows.Len() >= runRows { // a backlog leaves the cache before it is read, so its keys had better lie in order too
			in.arena.Gather(sorted.Values)
		}
	}
	in.rows.Reset()
	in.contents = 0
	return sorted
}

// isSorted is true of rows that have come through another sorter, and of many inputs.
func (in *unsortedBuffer) isSorted() bool {
	orders := in.rows.Orders
	for i := 1; i < len(orders); i++ {
		if orders[i-1].Time >= orders[i].Time && orders[i-1].Compare(&orders[i]) >= 0 {
			return false
		}
	}
	return true
}

// sort deals the rows into about as many buckets of time as there are rows, and compares only within a bucket.
func (in *unsortedBuffer) sort() {
	orders := in.rows.Orders
	shift := bits.Len64(uint64(in.last-in.first) / uint64(len(orders)))
	bucketOf := func(i int) uint64 { return uint64(orders[i].Time-in.first) >> shift }
	in.order = slices.Grow(in.order[:0], len(orders))[:len(orders)]
	in.ends = append(in.ends[:0], make([]int32, len(orders)+1)...)
	for i := range orders {
		in.ends[bucketOf(i)+1]++
	}
	for bucket := range orders {
		in.ends[bucket+1] += in.ends[bucket]
	}
	for i := range orders {
		end := &in.ends[bucketOf(i)]
		in.order[*end] = int32(i)
		*end++
	}
	start := int32(0)
	for _, end := range in.ends {
		if end-start > 1 {
			slices.SortFunc(in.order[start:end], func(a, b int32) int { return orders[a].Compare(&orders[b]) })
		}
		start = end
	}
}
