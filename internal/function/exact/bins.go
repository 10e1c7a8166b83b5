// Package exact adds up numbers so that the result does not depend on their order or grouping.
//
// The number line is cut into fixed bins 64 bits wide, with boundaries at ... 2^-96, 2^-32, 2^32, 2^96 ...,
// and a number's magnitude into one digit for each bin that it reaches. A total keeps the highest bin that
// any number has reached and the next one or two below, each as a signed 128-bit sum of digits. Bins never
// carry into each other, so dropping a low bin later loses exactly what ignoring its digits from the start
// would have. That makes addition commutative and associative. Rounding happens once, on reading.
package exact

import (
	"math"
	"math/bits"

	"tidemark/internal/value"
)

// A bin number is biased so that 0 lies below the square of the smallest float, and so means "none yet".
const (
	unitBin  = 40              // the bin that holds 1
	unitSpot = unitBin*64 + 32 // the place of 1's bit, counting up through all bins
)

// wide is a signed 128-bit integer. It has room for 2^63 digits.
type wide struct{ high, low uint64 }

// addDigit adds digit if negative is 0, and subtracts it if negative is 1.
func (w *wide) addDigit(digit, negative uint64) {
	var carry uint64
	w.low, carry = bits.Add64(w.low, digit^-negative, negative)
	w.high += carry - negative
}

func (w *wide) add(other wide) {
	var carry uint64
	w.low, carry = bits.Add64(w.low, other.low, 0)
	w.high += other.high + carry
}

// mergeBins adds from, whose first bin is number fromTop, to into, whose first is number top.
// It gives the new number of into's first bin.
func mergeBins(into []wide, top uint8, from []wide, fromTop uint8) uint8 {
	if fromTop > top {
		rise := min(int(fromTop-top), len(into))
		copy(into[rise:], into)
		clear(into[:rise])
		top = fromTop
	}
	gap := int(top - fromTop)
	for i := gap; i < len(into); i++ {
		into[i].add(from[i-gap])
	}
	return top
}

// split gives a bigint or float as a sign and a magnitude whose leading 1 is moved to bit 63, with
// the power of two that this bit stands for. Zero has magnitude 0.
func split(v value.Value) (negative, magnitude uint64, power int) {
	raw := uint64(v.Bigint())
	negative = raw >> 63
	if v.Kind() != value.KindFloat {
		magnitude, power = (raw^-negative)+negative, 63
	} else if exponent := int(raw >> 52 & 0x7ff); exponent != 0 {
		return negative, raw<<11 | 1<<63, exponent - 1023
	} else {
		magnitude, power = raw<<12, -1023
	}
	zeros := bits.LeadingZeros64(magnitude)
	return negative, magnitude << zeros, power - zeros
}

// locate gives the bin that holds 2^power, and the place within it.
func locate(power int) (bin uint8, place uint) {
	spot := uint(power + unitSpot)
	return uint8(spot / 64), spot % 64
}

// lowestPower is the power of two of a bin's lowest bit.
func lowestPower(bin int) int { return bin*64 - unitSpot }

// scale is f times 2^power.
func scale(f float64, power int) float64 {
	if power > -1023 && power < 1024 {
		return f * math.Float64frombits(uint64(power+1023)<<52)
	}
	return math.Ldexp(f, power)
}

// saveBins writes totals. Those of bigints fill the middle of a bin, so turning them halfway makes a short varint.
func saveBins(e *value.Encoder, bins []wide, hasFloat bool) {
	for _, bin := range bins {
		e.Int(int64(bin.high))
		if hasFloat {
			e.Word(bin.low)
		} else {
			e.Uint(bits.RotateLeft64(bin.low, 32))
		}
	}
}

func loadBins(d *value.Decoder, bins []wide, hasFloat bool) {
	for i := range bins {
		bins[i].high = uint64(d.Int())
		if hasFloat {
			bins[i].low = d.Word()
		} else {
			bins[i].low = bits.RotateLeft64(d.Uint(), 32)
		}
	}
}
