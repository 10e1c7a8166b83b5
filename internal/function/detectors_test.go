package function

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"tidemark/internal/value"
)

const (
	spikeDetector  = "AnomalyDetection_SpikeAndDip"
	changeDetector = "AnomalyDetection_ChangePoint"
)

func newDetector(t testing.TB, name string, confidence int) Detector {
	args := fmt.Sprint("0, ", confidence, ", 120")
	if name == spikeDetector {
		args += `, "SpikesAndDips"`
	}
	create, err := builtin(t, name).BindDetector(constants(values(t, args)))
	must(t, err)
	return create()
}

func flagged(d Detector, x float64) bool { return d.Observe(x, 0, 0).At("IsAnomaly").Bit() }

// TestDetectionQuality adds a signal to unit Gaussian noise, once in every 300 values. An alarm is a run of
// flagged values; it is right if any of them falls within reach of the signal's start.
func TestDetectionQuality(t *testing.T) {
	const period, start, rounds = 300, 150, 200
	spike := func(size float64) func(int) float64 {
		return func(i int) float64 {
			if i%period != start {
				return 0
			}
			return size * float64(1-i/period%2*2)
		}
	}
	shift := func(size float64) func(int) float64 {
		return func(i int) float64 { return size * float64((i+period-start)/period%2) }
	}
	trend := func(i int) float64 { return 0.1 * float64(i/period*50+min(max(i%period-start, 0), 50)) }
	for _, c := range []struct {
		signal, detector  string
		add               func(int) float64
		reach             int
		precision, recall float64
	}{
		{"spikes of 6σ", spikeDetector, spike(6), 1, 0.3, 0.98},
		{"spikes of 4σ", spikeDetector, spike(4), 1, 0.25, 0.85},
		{"shifts of 3σ", changeDetector, shift(3), 50, 0.6, 0.98},
		{"shifts of 1.5σ", changeDetector, shift(1.5), 50, 0.6, 0.98},
		{"trends of 0.1σ a value", changeDetector, trend, 50, 0.6, 0.98},
	} {
		random, d := rand.New(rand.NewPCG(1, 0)), newDetector(t, c.detector, 99)
		found, alarms, right, was, credited := map[int]bool{}, 0, 0, false, false
		for i := range period * rounds {
			is := flagged(d, random.NormFloat64()+c.add(i))
			if is && !was {
				alarms, credited = alarms+1, false
			}
			if since := i%period - start; is && since >= 0 && since < c.reach {
				if found[i/period] = true; !credited {
					right, credited = right+1, true
				}
			}
			was = is
		}
		precision, recall := float64(right)/float64(alarms), float64(len(found))/rounds
		t.Logf("%s: precision %.2f, recall %.2f", c.signal, precision, recall)
		if !(precision >= c.precision && recall >= c.recall) {
			t.Errorf("%s: below precision %.2f or recall %.2f", c.signal, c.precision, c.recall)
		}
	}
}

func TestFalseAlarmsStayWithinTheConfidence(t *testing.T) {
	const n = 50_000
	for _, name := range []string{spikeDetector, changeDetector} {
		for _, confidence := range []int{80, 95, 99} {
			random, d, flags := rand.New(rand.NewPCG(2, 0)), newDetector(t, name, confidence), 0
			for range n {
				if flagged(d, random.NormFloat64()) {
					flags++
				}
			}
			t.Logf("%s at %d flags %.2f%% of noise", name, confidence, 100*float64(flags)/n)
			if flags > n*(100-confidence)/100 {
				t.Errorf("%s at %d flags too much", name, confidence)
			}
		}
	}
}

func TestOneSpikeIsNoChangePoint(t *testing.T) {
	spikes, changes := newDetector(t, spikeDetector, 95), newDetector(t, changeDetector, 80)
	for i := range 100 {
		x := 5.0
		if i == 11 || i == 60 {
			x = 1e308
		}
		if spike, change := flagged(spikes, x), flagged(changes, x); spike != (i == 60) || change {
			t.Errorf("value %d: spike %t, change point %t", i, spike, change)
		}
	}
}

func TestScoresDependOnlyOnTheWindow(t *testing.T) {
	for _, name := range []string{spikeDetector, changeDetector} {
		random, whole, late := rand.New(rand.NewPCG(3, 0)), newDetector(t, name, 95), newDetector(t, name, 95)
		for at := range value.Time(300) {
			x := float64(random.IntN(9))
			want := whole.Observe(x, at, at-40)
			if at >= 100 {
				var e value.Encoder
				late.Save(&e)
				late = newDetector(t, name, 95)
				late.Load(&value.Decoder{Bytes: e.Bytes})
				if got := late.Observe(x, at, at-40); at >= 140 {
					expect(t, name, got.String(), want.String())
				}
			}
		}
	}
}

func TestRefusedDetectorCalls(t *testing.T) {
	examples(t, `
		AnomalyDetection_ChangePoint(0, 0.95, 120) => !the confidence must lie from 1 to 100, not 0.95
		AnomalyDetection_ChangePoint(0, 95, 1000000) => !the history size
		AnomalyDetection_SpikeAndDip(0, 95, 120, "peaks") => !not "peaks"
	`, func(name string, args []value.Value) (value.Value, error) {
		_, err := builtin(t, name).BindDetector(constants(args))
		return value.Null, err
	})
}
