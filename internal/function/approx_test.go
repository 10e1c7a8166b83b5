package function

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark/internal/value"
)

func sequence(from, n int) []value.Value {
	inputs := make([]value.Value, n)
	for i := range inputs {
		inputs[i] = value.Bigint(int64(from + i))
	}
	return inputs
}

func TestApproximateCountsHaveTheirStatedError(t *testing.T) {
	const trials = 60
	sizes := []int{maxListedHashes, maxListedHashes + 1, 5000, 40_000, 200_000}
	squares, within, measured := make([]float64, len(sizes)), 0, 0
	for trial := range trials {
		accumulators, args, n := &sketchAccumulators{}, make([]value.Value, 1), 0
		accumulators.Grow(1)
		for i, size := range sizes {
			for ; n < size; n++ {
				args[0] = value.Bigint(int64(trial*1_000_000 + n))
				accumulators.Add(0, args, nil)
			}
			got, err := accumulators.Result(0)
			must(t, err)
			off := float64(got.Bigint())/float64(n) - 1
			if squares[i] += off * off; n > maxListedHashes {
				if measured++; math.Abs(off) <= 0.02 {
					within++
				}
			}
		}
		if accumulators.Size() > 17_000 {
			t.Fatalf("a sketch has %d bytes", accumulators.Size())
		}
	}
	for i, size := range sizes {
		// Sixty trials measure a standard error to within about a tenth of itself.
		standard := math.Sqrt(squares[i] / trials)
		if t.Logf("%d values: %.2f%%", size, 100*standard); standard > 0.0081*1.2 || size <= maxListedHashes && standard != 0 {
			t.Errorf("the standard error at %d values is %.2f%%", size, 100*standard)
		}
	}
	if t.Logf("%d of %d within 2%%", within, measured); 100*within < 98*measured {
		t.Errorf("only %d of %d results are within 2%%", within, measured)
	}
}

func TestSketchesMergeAndRestoreInEitherForm(t *testing.T) {
	const parts = 4
	for _, n := range []int{maxListedHashes, maxListedHashes + 1, 2500, 20_000} {
		aggregate, rows, err := prepare(t, "APPROX_COUNT_DISTINCT", slices.Repeat(sequence(0, n), 2))
		must(t, err)
		random, accumulators := rand.New(rand.NewPCG(uint64(n), 0)), aggregate.NewAccumulators()
		accumulators.Grow(parts)
		for _, i := range random.Perm(len(rows)) {
			accumulators.Add(min(random.Int32N(20), parts-1), rows[i].args, &rows[i].order)
		}
		accumulators = restored(t, aggregate, accumulators, parts)
		for _, from := range []AccumulatorID{1, 3, 2} {
			accumulators.Merge(0, from)
		}
		expect(t, fmt.Sprint(n, " values"), outcome(accumulators.Result(0)), outcome(fold(aggregate, rows)))
	}
}

func TestApproximatePercentilesHaveTheirStatedError(t *testing.T) {
	random, worst := rand.New(rand.NewPCG(1, 0)), 0.0
	for range 300 {
		inputs, spread := make([]value.Value, 1+random.IntN(500)), 50*random.Float64()
		for i := range inputs {
			inputs[i] = value.Float(random.NormFloat64() * math.Exp(spread*random.NormFloat64()))
		}
		var results []float64
		for _, name := range []string{"APPROX_P90", "DISC_P90"} {
			aggregate, rows, err := prepare(t, name, inputs)
			must(t, err)
			result, err := fold(aggregate, rows)
			must(t, err)
			results = append(results, result.Float())
		}
		worst = max(worst, math.Abs(results[0]/results[1]-1))
	}
	if t.Logf("at worst %.3f%%", 100*worst); !(worst <= 0.004) {
		t.Errorf("a result is off by %.3f%%", 100*worst)
	}
}
