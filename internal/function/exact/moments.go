package exact

import (
	"math/big"
	"math/bits"

	"tidemark/internal/value"
)

// Moments totals numbers and their squares. Both totals are exact for numbers within a factor of 2^11
// of the largest, which is when subtracting one from the other cancels digits. The zero Moments is empty.
type Moments struct {
	sum     Sum
	squares [3]wide
	top     uint8
}

// Add adds a bigint or a float.
func (m *Moments) Add(v value.Value) {
	m.sum.Add(v)
	_, magnitude, power := split(v)
	if magnitude == 0 {
		return
	}
	high, low := bits.Mul64(magnitude, magnitude)
	bin, place := locate(2*power + 1) // of the product's bit 127
	digits := [3]wide{{low: high >> (63 - place)}, {low: high<<place<<1 | low>>(63-place)}, {low: low << place << 1}}
	m.top = mergeBins(m.squares[:], m.top, digits[:], bin)
}

// Merge adds the numbers of other.
func (m *Moments) Merge(other *Moments) {
	m.sum.Merge(&other.sum)
	m.top = mergeBins(m.squares[:], m.top, other.squares[:], other.top)
}

// Count is how many numbers were added.
func (m *Moments) Count() int64 { return m.sum.Count() }

// Save writes the Moments.
func (m *Moments) Save(e *value.Encoder) {
	m.sum.Save(e)
	if m.sum.Count() > 0 {
		e.Uint(uint64(m.top))
		saveBins(e, m.squares[:], m.sum.HasFloat())
	}
}

// Load reads what Save wrote into an empty Moments.
func (m *Moments) Load(d *value.Decoder) {
	m.sum.Load(d)
	if m.sum.Count() > 0 {
		m.top = uint8(d.Uint())
		loadBins(d, m.squares[:], m.sum.HasFloat())
	}
}

// Workspace is the memory that Spread reuses.
type Workspace struct {
	joined, word, ofSquares, ofSum big.Int
	rounded                        big.Float
}

// Spread is n·Σx² − (Σx)², which is n² times the population variance, as fraction·4^power.
// That form lets a standard deviation be found where the variance is beyond a float's range.
func (w *Workspace) Spread(m *Moments) (fraction float64, power int) {
	w.ofSquares.Mul(w.join(m.squares[:]), w.word.SetInt64(m.sum.Count()))
	w.ofSum.Mul(w.join(m.sum.bins[:]), &w.joined)
	squaresPower, sumPower := lowestPower(int(m.top)-2), 2*lowestPower(int(m.sum.top())-1)
	power = min(squaresPower, sumPower)
	w.ofSquares.Lsh(&w.ofSquares, uint(squaresPower-power))
	w.ofSum.Lsh(&w.ofSum, uint(sumPower-power))
	if w.joined.Sub(&w.ofSquares, &w.ofSum).Sign() <= 0 {
		return 0, 0
	}
	fraction, _ = w.rounded.SetPrec(53).SetInt(&w.joined).Float64()
	return fraction, power / 2
}

func (w *Workspace) join(bins []wide) *big.Int {
	w.joined.SetInt64(0)
	for _, bin := range bins {
		w.joined.Add(&w.joined, w.word.SetInt64(int64(bin.high)))
		w.joined.Lsh(&w.joined, 64)
		w.joined.Add(&w.joined, w.word.SetUint64(bin.low))
	}
	return &w.joined
}
