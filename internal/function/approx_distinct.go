package function

import (
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// These sizes and the hash are part of the stored format.
const (
	maxListedHashes = 1024
	registerBits    = 14 // the standard error is 1.04 / sqrt(registerCount), or 0.81%
	registerCount   = 1 << registerBits
	maxRank         = 64 - registerBits + 1
)

func bindApproxDistinct(call Call) (Aggregate, error) {
	if call.ManyPanes {
		// A sketch for each pane would be far larger than the values themselves.
		return overAnything(func() Accumulators { return &distinctAccumulators{} }), nil
	}
	return overAnything(func() Accumulators { return &sketchAccumulators{} }), nil
}

// sketch lists the hashes of its values until there are too many, and is a HyperLogLog from then on.
// Either form, and which of them it has, depends only on the set of values.
type sketch struct {
	hashes []uint64 // sorted
	dense  *hyperLogLog
}

// hyperLogLog sends each hash to the register that its first bits name. A register holds the highest rank
// that it has seen, which is the position of the first 1 among the other bits.
type hyperLogLog struct {
	registers [registerCount]uint8
	histogram [maxRank + 1]int32 // how many registers hold each rank
}

func (h *hyperLogLog) add(hash uint64) {
	h.raise(int(hash>>(64-registerBits)), uint8(min(bits.LeadingZeros64(hash<<registerBits)+1, maxRank)))
}

func (h *hyperLogLog) raise(register int, rank uint8) {
	if old := h.registers[register]; rank > old {
		h.registers[register] = rank
		h.histogram[old]--
		h.histogram[rank]++
	}
}

// estimate is the improved estimator of Ertl's "New cardinality estimation algorithms for HyperLogLog sketches",
// which needs no table of biases. Its correction for counts near 2^64 is left out.
// The conversions forbid a fused multiply-add, which only some processors have.
func (h *hyperLogLog) estimate() float64 {
	empty := float64(h.histogram[0]) / registerCount
	sigma := empty
	for weight := 1.0; empty > 0 && weight < 0x1p64; weight *= 2 {
		empty *= empty
		sigma += float64(empty * weight)
	}
	sum := 0.0
	for rank := maxRank; rank > 0; rank-- {
		sum = float64((sum + float64(h.histogram[rank])) / 2)
	}
	return registerCount * registerCount / (2 * math.Ln2) / (sum + float64(registerCount*sigma))
}

type sketchAccumulators struct {
	holdingArray[sketch]
	key value.Encoder
}

func (p *sketchAccumulators) Add(c AccumulatorID, args []value.Value, _ *record.RowOrder) {
	if !args[0].IsNull() {
		p.add(c, xxh3.Hash(distinctKey(&p.key, args[0])))
	}
}

func (p *sketchAccumulators) add(c AccumulatorID, hash uint64) {
	s := p.at(c)
	if s.dense != nil {
		s.dense.add(hash)
		return
	}
	switch i, found := slices.BinarySearch(s.hashes, hash); {
	case found:
	case len(s.hashes) == maxListedHashes:
		p.dense(c).add(hash)
	default:
		room := cap(s.hashes)
		s.hashes = slices.Insert(s.hashes, i, hash)
		p.account(c, 8*(cap(s.hashes)-room))
	}
}

// dense gives an accumulator's HyperLogLog, which it first makes from the list if there is none.
func (p *sketchAccumulators) dense(c AccumulatorID) *hyperLogLog {
	s := p.at(c)
	if s.dense == nil {
		s.dense = &hyperLogLog{histogram: [maxRank + 1]int32{registerCount}}
		for _, hash := range s.hashes {
			s.dense.add(hash)
		}
		p.account(c, int(unsafe.Sizeof(*s.dense))-8*cap(s.hashes))
		s.hashes = nil
	}
	return s.dense
}

func (p *sketchAccumulators) mergeRegisters(c AccumulatorID, registers []uint8) {
	into := p.dense(c)
	for register, rank := range registers {
		into.raise(register, rank)
	}
}

func (p *sketchAccumulators) Merge(c, from AccumulatorID) {
	if other := p.at(from).dense; other != nil {
		p.mergeRegisters(c, other.registers[:])
	}
	for _, hash := range p.at(from).hashes {
		p.add(c, hash)
	}
}

func (p *sketchAccumulators) Result(c AccumulatorID) (value.Value, error) {
	s := p.at(c)
	if s.dense == nil {
		return value.Bigint(int64(len(s.hashes))), nil
	}
	return value.Bigint(max(int64(math.Round(s.dense.estimate())), maxListedHashes+1)), nil
}

func (p *sketchAccumulators) Save(c AccumulatorID, e *value.Encoder) {
	s := p.at(c)
	if e.Bool(s.dense != nil); s.dense != nil {
		e.Blob(s.dense.registers[:])
		return
	}
	e.Len(len(s.hashes))
	for _, hash := range s.hashes {
		e.Word(hash)
	}
}

func (p *sketchAccumulators) Load(c AccumulatorID, d *value.Decoder) {
	if !d.Bool() {
		for range d.Len() {
			p.add(c, d.Word())
		}
	} else if registers := d.Blob(); len(registers) == registerCount && slices.Max(registers) <= maxRank {
		p.mergeRegisters(c, registers)
	} else {
		d.Fail()
	}
}
