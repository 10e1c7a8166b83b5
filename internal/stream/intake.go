package stream

import (
	"math/bits"
	"slices"

	"tidemark/internal/value"
)

// intakeRows bounds a pile. Larger piles are fewer to merge, but leave the cache while they are sorted.
const intakeRows = 16 * batchRows

const sharedBytes = 256

// intake gathers the rows of one side of a sorter, in the order that they came, until they are needed.
type intake struct {
	rows        value.Batch
	first, last value.Time
	arena       value.Arena
	contents    int // the bytes that the rows point to
	order, ends []int32
}

func (in *intake) add(rows *value.Batch) {
	if in.rows.Len() == 0 {
		in.rows.Width, in.first, in.last = rows.Width, value.Never, value.Beginning
	}
	for i := range rows.Places {
		in.first, in.last = min(in.first, rows.Places[i].Time), max(in.last, rows.Places[i].Time)
	}
	for i, v := range rows.Values {
		// The rows that a join or an APPLY makes of one event share one copy of its large values.
		if size := v.ContentSize(); size > sharedBytes && i >= rows.Width && v.SharesMemory(rows.Values[i-rows.Width]) {
			in.rows.Values = append(in.rows.Values, in.rows.Values[len(in.rows.Values)-rows.Width])
		} else {
			in.rows.Values, in.contents = append(in.rows.Values, in.arena.Clone(v)), in.contents+size
		}
	}
	in.rows.Places = append(in.rows.Places, rows.Places...)
}

// earliest is the time of the oldest row, or value.Never.
func (in *intake) earliest() value.Time {
	if in.rows.Len() == 0 {
		return value.Never
	}
	return in.first
}

// drain gives the rows in order, in memory of their own.
func (in *intake) drain() value.Batch {
	in.sort()
	sorted := value.Batch{Width: in.rows.Width, Values: make([]value.Value, 0, len(in.rows.Values)), Places: make([]value.Place, 0, in.rows.Len())}
	for _, i := range in.order {
		sorted.Append(in.rows.Row(int(i)), in.rows.Places[i])
	}
	in.rows.Reset()
	in.contents = 0
	return sorted
}

// sort deals the rows into about as many spans of time as there are rows, and compares only within a span.
func (in *intake) sort() {
	places := in.rows.Places
	shift := bits.Len64(uint64(in.last-in.first) / uint64(len(places)))
	spanOf := func(i int) uint64 { return uint64(places[i].Time-in.first) >> shift }
	in.order = slices.Grow(in.order[:0], len(places))[:len(places)]
	in.ends = append(in.ends[:0], make([]int32, len(places)+1)...)
	for i := range places {
		in.ends[spanOf(i)+1]++
	}
	for span := range places {
		in.ends[span+1] += in.ends[span]
	}
	for i := range places {
		end := &in.ends[spanOf(i)]
		in.order[*end] = int32(i)
		*end++
	}
	start := int32(0)
	for _, end := range in.ends {
		if end-start > 1 {
			slices.SortFunc(in.order[start:end], func(a, b int32) int { return places[a].Compare(&places[b]) })
		}
		start = end
	}
}
