package anomaly

import (
	"math"
	"slices"
)

// SpikeAndDip scores a value by the tail of an adaptive kernel density estimate of the window.
type SpikeAndDip struct {
	Confidence   float64 // in percent
	Spikes, Dips bool
}

func (s SpikeAndDip) judge(w *window, x float64) (score float64, anomalous bool) {
	if len(w.sorted) < minHistory {
		return 1, false
	}
	below, above := w.tails(x)
	switch {
	case !s.Dips:
		score = above
	case !s.Spikes:
		score = below
	default:
		score = 2 * min(below, above)
	}
	score = min(score, 1)
	return score, score < 1-s.Confidence/100
}

// tails estimates the chances of a value as low as x, and as high. Each remembered value carries a Gaussian
// kernel. Its width is Silverman's, divided by the square root of a Cauchy-shaped pilot density (Abramson's
// rule), so that kernels widen where values are sparse.
func (w *window) tails(x float64) (below, above float64) {
	sorted := w.sorted
	n := float64(len(sorted))
	median, spread := sorted[len(sorted)/2], spreadOf(sorted)
	if spread == 0 {
		return indicator(x >= median), indicator(x <= median)
	}
	if w.widthOf != len(sorted) {
		w.width, w.widthOf = 0.9*math.Pow(n, -0.2)*math.Sqrt2, len(sorted)
	}
	// In short loops of their own, the processor overlaps the slow steps of neighbouring kernels.
	var distances [64]float64
	for centres := range slices.Chunk(sorted, len(distances)) {
		for i, centre := range centres {
			offset := (centre - median) / 4
			distances[i] = (x - centre) / (w.width * math.Sqrt(spread*spread+offset*offset))
		}
		far, last := 0.0, math.NaN()
		for _, z := range distances[:len(centres)] {
			if z != last { // sensors repeat their readings
				// The small side is computed, so that a far value's score does not round to 0 too soon.
				far, last = math.Erfc(math.Abs(z))/2, z
			}
			if z > 0 {
				below, above = below+(1-far), above+far
			} else {
				below, above = below+far, above+(1-far)
			}
		}
	}
	return below / n, above / n
}

// spreadOf estimates the standard deviation from the quartiles, which earlier spikes do not inflate,
// or directly where most values are equal.
func spreadOf(sorted []float64) float64 {
	const quartileSpanOfNormal, negligible = 1.349, 1e-150
	n := len(sorted)
	if span := sorted[n-1-n/4] - sorted[n/4]; span > negligible {
		return span / quartileSpanOfNormal
	}
	var squares float64
	for _, x := range sorted {
		squares += (x - sorted[n/2]) * (x - sorted[n/2])
	}
	return math.Sqrt(squares / float64(n))
}

func indicator(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
