// Package anomaly scores each value of a series against the values just before it. A score depends on
// that window alone and uses no random numbers, so it is the same after a restore or in a backfill.
package anomaly

import (
	"slices"
	"sort"
	"unsafe"

	"tidemark/internal/value"
)

// minHistory is how many earlier values a model needs before it flags anything.
const minHistory = 12

// maxMagnitude keeps sums of squared differences finite. Larger values count as this.
const maxMagnitude = 1e150

// Method judges values. One Method serves all the partitions of a call.
type Method interface {
	// judge scores x against the window.
	judge(w *window, x float64) (score float64, anomalous bool)
}

// Model is one partition's window, with the method that reads it.
type Model struct {
	window
	method   Method
	capacity int
	results  *value.Arena
}

// NewModels gives a maker of models that remember up to historySize values. One goroutine must run them all.
func NewModels(method Method, historySize int) func() *Model {
	results := &value.Arena{}
	return func() *Model { return &Model{method: method, capacity: historySize, results: results} }
}

// Observe forgets values from before oldest, scores x against the rest, and then learns it.
func (m *Model) Observe(x float64, at, oldest value.Time) value.Value {
	for len(m.samples) > 0 && m.samples[0].at < oldest {
		m.forgetOldest()
	}
	x = max(-maxMagnitude, min(x, maxMagnitude))
	score, anomalous := m.method.judge(&m.window, x)
	if m.learn(x, at); len(m.samples) > m.capacity {
		m.forgetOldest()
	}
	fields := m.results.Fields(2)
	fields[0] = value.Field{Name: "IsAnomaly", Value: value.Bigint(value.Bit(anomalous).Bigint())}
	fields[1] = value.Field{Name: "Score", Value: value.Float(score)}
	return value.Record(fields)
}

// Save writes the model.
func (m *Model) Save(e *value.Encoder) {
	e.Len(len(m.samples))
	for _, s := range m.samples {
		e.Value(value.Float(s.x))
		e.Time(s.at)
	}
}

// Load reads what Save wrote into a new model.
func (m *Model) Load(d *value.Decoder) {
	for range d.Len() {
		m.learn(d.Value().Float(), d.Time())
	}
}

// Size estimates the model's bytes.
func (m *Model) Size() int {
	return int(unsafe.Sizeof(*m)) + cap(m.samples)*int(unsafe.Sizeof(sample{})) + cap(m.sorted)*8
}

// window is the remembered values, both in time order and sorted.
type window struct {
	samples []sample
	sorted  []float64
	width   float64 // of SpikeAndDip's kernels, when there are widthOf values
	widthOf int
}

type sample struct {
	x  float64
	at value.Time
	// rank counts the earlier samples below x, and half of those equal to it. It is kept up to date only
	// for the latest maxRun samples.
	rank float64
}

func (w *window) rank(x float64) float64 {
	below, _ := slices.BinarySearch(w.sorted, x)
	equal := sort.Search(len(w.sorted)-below, func(i int) bool { return w.sorted[below+i] > x })
	return float64(below) + float64(equal)/2
}

func (w *window) learn(x float64, at value.Time) {
	rank := w.rank(x)
	w.samples = append(w.samples, sample{x: x, at: at, rank: rank})
	w.sorted = slices.Insert(w.sorted, int(rank), x)
}

func (w *window) forgetOldest() {
	oldest := w.samples[0].x
	w.samples = w.samples[1:]
	at, _ := slices.BinarySearch(w.sorted, oldest)
	w.sorted = slices.Delete(w.sorted, at, at+1)
	for i := max(0, len(w.samples)-maxRun); i < len(w.samples); i++ {
		s := &w.samples[i] // a branch here could not be predicted
		s.rank -= float64(value.Bit(s.x > oldest).Bigint()+value.Bit(s.x >= oldest).Bigint()) / 2
	}
}
