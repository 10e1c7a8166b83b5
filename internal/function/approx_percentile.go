package function

import (
	"math"
	"slices"
	"unsafe"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// droppedBits is how many of a float's 52 fraction bits a bucket ignores. Rounding to the other 7 moves
// a value by at most 1 part in 256. It is part of the stored format.
const droppedBits = 45

// approxPercentile is APPROX_PERCENTILE(x, p), which is exactly PERCENTILE_DISC of the rounded values.
type approxPercentile struct{ fraction float64 }

func bindApproxPercentile(call Call) (Aggregate, error) {
	fraction, err := fractionOf(call.Args[1])
	return approxPercentile{fraction}, err
}

func (approxPercentile) Prepare(args []value.Value) error { return convertLast(args[:1], asNumber) }

func (a approxPercentile) NewAccumulators() Accumulators {
	return &histogramAccumulators{fraction: a.fraction}
}

// bucket counts the values that round to one float.
type bucket struct {
	index int64 // the leading bits of that float's magnitude, negated if it is negative
	count int64
}

func bucketIndex(x float64) int64 {
	const half, highest = 1 << (droppedBits - 1), 0x7ff<<(52-droppedBits) - 1 // the next would be infinity
	index := min(int64((math.Float64bits(math.Abs(x))+half)>>droppedBits), highest)
	if x < 0 {
		return -index
	}
	return index
}

func (b bucket) value() float64 {
	return math.Copysign(math.Float64frombits(uint64(max(b.index, -b.index))<<droppedBits), float64(b.index))
}

type histogram struct {
	buckets []bucket // sorted, and none empty
	total   int64
}

type histogramAccumulators struct {
	holdingArray[histogram]
	fraction float64
}

func (p *histogramAccumulators) adjust(c AccumulatorID, index, change int64) {
	h := p.at(c)
	i, found := slices.BinarySearchFunc(h.buckets, index, func(b bucket, index int64) int { return int(b.index - index) })
	if h.total += change; !found {
		room := cap(h.buckets)
		h.buckets = slices.Insert(h.buckets, i, bucket{index: index})
		p.account(c, (cap(h.buckets)-room)*int(unsafe.Sizeof(bucket{})))
	}
	if h.buckets[i].count += change; h.buckets[i].count == 0 {
		h.buckets = slices.Delete(h.buckets, i, i+1)
	}
}

func (p *histogramAccumulators) Add(c AccumulatorID, args []value.Value, _ *record.RowOrder) {
	if !args[0].IsNull() {
		p.adjust(c, bucketIndex(floatOf(args[0])), 1)
	}
}

func (p *histogramAccumulators) Merge(c, from AccumulatorID) {
	for _, b := range p.at(from).buckets {
		p.adjust(c, b.index, b.count)
	}
}

func (p *histogramAccumulators) Remove(c, pane AccumulatorID) {
	for _, b := range p.at(pane).buckets {
		p.adjust(c, b.index, -b.count)
	}
}

func (p *histogramAccumulators) Result(c AccumulatorID) (value.Value, error) {
	h := p.at(c)
	left := int64(discreteRank(p.fraction, float64(h.total)))
	for _, b := range h.buckets {
		if left -= b.count; left <= 0 {
			return value.Float(b.value()), nil
		}
	}
	return value.Null, nil
}

func (p *histogramAccumulators) Save(c AccumulatorID, e *value.Encoder) {
	e.Len(len(p.at(c).buckets))
	for _, b := range p.at(c).buckets {
		e.Int(b.index)
		e.Uint(uint64(b.count))
	}
}

func (p *histogramAccumulators) Load(c AccumulatorID, d *value.Decoder) {
	for range d.Len() {
		p.adjust(c, d.Int(), int64(d.Uint()))
	}
}
