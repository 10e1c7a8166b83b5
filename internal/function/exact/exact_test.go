package exact

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"tidemark/internal/value"
)

func rational(v value.Value) *big.Rat {
	if v.Kind() == value.KindBigint {
		return new(big.Rat).SetInt64(v.Bigint())
	}
	return new(big.Rat).SetFloat64(v.Float())
}

// series gives numbers whose magnitudes lie within 2^width of a random power of two.
func series(random *rand.Rand, width int) (m Moments, numbers []value.Value) {
	lowest := random.IntN(800-width) - 400
	for range 1 + random.IntN(40) {
		f := math.Ldexp(1+random.Float64(), lowest+random.IntN(width)) * float64(1-2*random.IntN(2))
		numbers = append(numbers, value.Float(f))
		m.Add(value.Float(f))
	}
	return m, numbers
}

func totals(numbers []value.Value) (sum, squares *big.Rat) {
	sum, squares = new(big.Rat), new(big.Rat)
	for _, v := range numbers {
		x := rational(v)
		sum.Add(sum, x)
		squares.Add(squares, x.Mul(x, x))
	}
	return sum, squares
}

func nearest(r *big.Rat) float64 {
	f, _ := r.Float64()
	return f
}

func TestSimilarMagnitudesRoundOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var workspace Workspace
	for i := range 2000 {
		m, numbers := series(random, 11)
		sum, squares := totals(numbers)
		n := big.NewRat(m.Count(), 1)
		if m.sum.Quotient(1) != nearest(sum) || m.sum.Quotient(m.Count()) != nearest(new(big.Rat).Quo(sum, n)) {
			t.Fatalf("series %d: the sum or mean of %v is off", i, numbers)
		}
		fraction, power := workspace.Spread(&m)
		if want := nearest(squares.Sub(squares.Mul(squares, n), sum.Mul(sum, sum))); math.Ldexp(fraction, 2*power) != want {
			t.Fatalf("series %d: spread %g·4^%d, want %g", i, fraction, power, want)
		}
	}
}

func TestWideMagnitudesStayCloseAndIgnoreOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	for i := range 1000 {
		m, numbers := series(random, 300)
		var halves [2]Moments
		var largest float64
		for _, at := range random.Perm(len(numbers)) {
			halves[random.IntN(2)].Add(numbers[at])
			largest = max(largest, math.Abs(numbers[at].Float()))
		}
		if halves[0].Merge(&halves[1]); halves[0] != m {
			t.Fatalf("series %d: another order gives other bits", i)
		}
		sum, _ := totals(numbers)
		if want := nearest(sum); math.Abs(m.sum.Quotient(1)-want) > largest*0x1p-64*float64(len(numbers))+math.Abs(want)*0x1p-52 {
			t.Fatalf("series %d: sum %g, want %g", i, m.sum.Quotient(1), want)
		}
	}
}

func TestBigintsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	for i := range 5000 {
		var sum Sum
		want, shift := new(big.Int), random.IntN(2)*random.IntN(64)
		for range random.IntN(6) {
			n := int64(random.Uint64()) >> shift
			sum.Add(value.Bigint(n))
			want.Add(want, big.NewInt(n))
		}
		if got, fits := sum.Bigint(); fits != want.IsInt64() || fits && got != want.Int64() {
			t.Fatalf("series %d: got %d (fits: %t), want %s", i, got, fits, want)
		}
	}
}

func TestEndsOfTheFloatRange(t *testing.T) {
	for _, f := range []float64{math.SmallestNonzeroFloat64, 0x1.8p-1023, 0x1p-1022, -math.MaxFloat64} {
		var m Moments
		m.Add(value.Float(f))
		m.Add(value.Float(f))
		if fraction, _ := new(Workspace).Spread(&m); m.sum.Quotient(2) != f || fraction != 0 {
			t.Errorf("%g twice has mean %g and spread %g", f, m.sum.Quotient(2), fraction)
		}
	}
}
