package anomaly

// maxRun is how many of the latest values can count as evidence of one change.
const maxRun = 24

// ChangePoint scores a value by an exchangeability martingale.
//
// While nothing changes, each value's rank among those before it is an independent uniform p-value u. One
// gambler multiplies a stake by 3u² at each value, betting on a rise, and another by 3(1-u)². Both bets are
// fair, and neither can more than triple, so a lone spike wins little. The score averages the two over each
// of the last maxRun starting points. Its expectation is at most 1, so by Markov's inequality it passes 1/α
// with a chance of at most α.
type ChangePoint struct {
	Confidence float64 // in percent
}

func (c ChangePoint) judge(w *window, x float64) (score float64, anomalous bool) {
	n := len(w.samples)
	if n < minHistory {
		return 0, false
	}
	run := min(maxRun, n)
	rise, fall := 1.0, 1.0
	for i := n; i > n-run; i-- {
		var rank float64
		if i == n {
			rank = w.rank(x)
		} else {
			rank = w.samples[i].rank
		}
		u := (rank + 0.5) / float64(i+1)
		rise, fall = rise*3*u*u, fall*3*(1-u)*(1-u)
		score += rise + fall
	}
	score /= float64(2 * run)
	return score, score > 1/(1-c.Confidence/100)
}
