package exact

import (
	"math/bits"

	"tidemark/internal/value"
)

// Sum totals bigints and floats. It keeps at least 64 bits below the leading bit of the largest magnitude
// added, so bigints alone are exact. The zero Sum is empty.
type Sum struct {
	bins [2]wide // the top bin, then the one below
	// state holds the count, whether there was a float, and in its low byte the number of the top bin. As three fields
	// they would make every group's Sum a fifth larger.
	state uint64
}

const (
	floatBit   = 1 << 8
	countShift = 9
)

func (s *Sum) top() uint8       { return uint8(s.state) }
func (s *Sum) setTop(bin uint8) { s.state = s.state&^0xff | uint64(bin) }

// Add adds a bigint or a float.
func (s *Sum) Add(v value.Value) {
	if s.state += 1 << countShift; v.Kind() == value.KindFloat {
		s.state |= floatBit
	}
	negative, magnitude, power := split(v)
	if magnitude == 0 {
		return
	}
	bin, place := locate(power)
	if bin > s.top() {
		s.setTop(mergeBins(s.bins[:], s.top(), make([]wide, len(s.bins)), bin))
	}
	switch upper := magnitude >> (63 - place); s.top() - bin {
	case 0:
		s.bins[0].addDigit(upper, negative)
		s.bins[1].addDigit(magnitude<<place<<1, negative)
	case 1:
		s.bins[1].addDigit(upper, negative)
	}
}

// Merge adds the numbers of other.
func (s *Sum) Merge(other *Sum) {
	if s.Count() == 0 {
		*s = *other
		return
	}
	s.state = (s.state + other.state>>countShift<<countShift) | other.state&floatBit
	s.setTop(mergeBins(s.bins[:], s.top(), other.bins[:], other.top()))
}

// Count is how many numbers were added.
func (s *Sum) Count() int64 { return int64(s.state >> countShift) }

// HasFloat reports whether any of them was a float.
func (s *Sum) HasFloat() bool { return s.state&floatBit != 0 }

// total joins the bins into a sign and a 192-bit magnitude, in units of the lower bin's lowest bit.
func (s *Sum) total() (negative, high, middle, low uint64) {
	upper := s.bins[0]
	upper.add(wide{high: -(s.bins[1].high >> 63), low: s.bins[1].high})
	negative = upper.high >> 63
	low, carry := bits.Add64(s.bins[1].low^-negative, 0, negative)
	middle, carry = bits.Add64(upper.low^-negative, 0, carry)
	return negative, (upper.high ^ -negative) + carry, middle, low
}

// Bigint is the total of a Sum that has no float, and whether it fits.
func (s *Sum) Bigint() (int64, bool) {
	negative, high, middle, low := s.total()
	if s.top() <= unitBin {
		high, middle, low = 0, high, middle
	}
	magnitude := middle<<32 | low>>32
	return int64((magnitude ^ -negative) + negative), high == 0 && middle>>32 == 0 && magnitude < 1<<63+negative
}

// Quotient is the float nearest to the total divided by a positive divisor. It is infinite if that is too large.
func (s *Sum) Quotient(divisor int64) float64 {
	negative, high, middle, low := s.total()
	if high|middle|low == 0 {
		return 0
	}
	power := lowestPower(int(s.top())) // of middle's lowest bit
	for high == 0 {
		high, middle, low, power = middle, low, 0, power-64
	}
	// With the dividend's leading bit just under the divisor's, the quotient has 63 or 64 bits. Setting
	// its last bit for anything left over makes the conversion to float round as the true quotient would.
	zeros, divisorZeros := bits.LeadingZeros64(high), bits.LeadingZeros64(uint64(divisor))
	high, middle, low = high<<zeros|middle>>(64-zeros), middle<<zeros|low>>(64-zeros), low<<zeros
	quotient, remainder := bits.Div64(high>>1, high<<63|middle>>1, uint64(divisor)<<divisorZeros)
	if remainder|middle&1|low != 0 {
		quotient |= 1
	}
	result := scale(float64(quotient), power-zeros+1+divisorZeros)
	if negative == 1 {
		return -result
	}
	return result
}

// Save writes the Sum.
func (s *Sum) Save(e *value.Encoder) {
	if e.Uint(s.state >> 8); s.Count() > 0 { // twice the count, plus 1 if there was a float
		e.Uint(uint64(s.top()))
		saveBins(e, s.bins[:], s.HasFloat())
	}
}

// Load reads what Save wrote into an empty Sum.
func (s *Sum) Load(d *value.Decoder) {
	if s.state = d.Uint() << 8; s.Count() > 0 {
		s.setTop(uint8(d.Uint()))
		loadBins(d, s.bins[:], s.HasFloat())
	}
}
