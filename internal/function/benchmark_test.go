package function

import (
	"math/rand/v2"
	"testing"

	"tidemark/internal/value"
)

const benchmarkAccumulators = 10_000

func noise(n int) []value.Value {
	random, inputs := rand.New(rand.NewPCG(1, 0)), make([]value.Value, n)
	for i := range inputs {
		inputs[i] = value.Float(20 + 5*random.NormFloat64())
	}
	return inputs
}

// BenchmarkAdd fills windows of 10,000 keys and about 100 rows a key.
func BenchmarkAdd(b *testing.B) {
	for _, name := range everyForm {
		b.Run(name, func(b *testing.B) {
			aggregate, rows, err := prepare(b, name, noise(1021))
			must(b, err)
			var accumulators Accumulators
			for i := 0; b.Loop(); i++ {
				if i%(1<<20) == 0 {
					accumulators = aggregate.NewAccumulators()
					accumulators.Grow(benchmarkAccumulators)
				}
				row := &rows[i%1021]
				accumulators.Add(AccumulatorID(i%benchmarkAccumulators), row.args, &row.order)
			}
		})
	}
}

func BenchmarkAccumulator(b *testing.B) {
	for _, name := range []string{"COUNT", "AVG", "MAX", "STDEV"} {
		aggregate, rows, err := prepare(b, name, noise(100))
		must(b, err)
		accumulators := aggregate.NewAccumulators()
		accumulators.Grow(2)
		for i := range rows {
			accumulators.Add(0, rows[i].args, &rows[i].order)
		}
		b.Run(name+"/Result", func(b *testing.B) {
			for b.Loop() {
				_, err = accumulators.Result(0)
			}
			must(b, err)
		})
		b.Run(name+"/SaveAndLoad", func(b *testing.B) {
			var e value.Encoder
			var d value.Decoder
			for b.Loop() {
				e.Bytes = e.Bytes[:0]
				accumulators.Save(0, &e)
				d.Bytes = e.Bytes
				accumulators.Clear(1)
				accumulators.Load(1, &d)
			}
			b.ReportMetric(float64(len(e.Bytes)), "bytes/accumulator")
		})
	}
}

// BenchmarkSlidingPercentile moves a window of a day of seconds on by one row, and reads it.
func BenchmarkSlidingPercentile(b *testing.B) {
	const window = 86_400
	aggregate, rows, err := prepare(b, "CONT", noise(2*window))
	must(b, err)
	accumulators := aggregate.NewAccumulators().(GrowingAccumulators)
	accumulators.Grow(2)
	for i := range window {
		accumulators.Add(0, rows[i].args, &rows[i].order)
	}
	for i := 0; b.Loop(); i++ {
		leaving, entering := &rows[i%len(rows)], &rows[(i+window)%len(rows)]
		accumulators.Add(0, entering.args, &entering.order)
		accumulators.Add(1, leaving.args, &leaving.order)
		accumulators.Remove(0, 1)
		accumulators.Clear(1)
		_, err = accumulators.Result(0)
	}
	must(b, err)
}

func BenchmarkScalar(b *testing.B) {
	scripts, err := CompileScripts([]Script{{Name: "number", Source: `x => x * 1.8 + 32`}, {Name: "record", Source: `e => ({id: e.id, hot: e.t > 30})`}})
	must(b, err)
	for f, list := range map[*Function]string{
		scripts[0]: `21.5`, scripts[1]: `{"id":"d-17","t":21.5,"h":40}`,
		builtin(b, "CONCAT"):      `"d-17", ":", 42`,
		builtin(b, "REGEXMATCH"):  `"device-ab-77", "AB-\\d+"`,
		builtin(b, "ST_DISTANCE"): `{"type":"Point","coordinates":[-5.0,-5.0]}, {"type":"Point","coordinates":[0.0,0.0]}`,
	} {
		b.Run(f.Name, func(b *testing.B) {
			args := values(b, list)
			scalar, err := f.BindScalar(Call{Args: make([]Arg, len(args))})
			must(b, err)
			for b.Loop() {
				_, err = scalar(args)
			}
			must(b, err)
		})
	}
}

// BenchmarkFences finds which of 10,000 fences hold a point.
func BenchmarkFences(b *testing.B) {
	fences, points := fencesAndPoints(10_000, 90)
	within, err := builtin(b, "ST_WITHIN").BindScalar(Call{Args: make([]Arg, 2)})
	must(b, err)
	index, args := NewShapeIndex(fences), make([]value.Value, 2)
	var candidates []int
	for i := 0; b.Loop(); i++ {
		args[0] = points[i%len(points)]
		candidates = index.Candidates(args[0], candidates[:0])
		for _, candidate := range candidates {
			args[1] = fences[candidate]
			_, err = within(args)
		}
	}
	must(b, err)
}

func BenchmarkDetector(b *testing.B) {
	for _, name := range []string{spikeDetector, changeDetector} {
		b.Run(name, func(b *testing.B) {
			d, inputs := newDetector(b, name, 95), noise(1024)
			for i := 0; b.Loop(); i++ {
				d.Observe(inputs[i%1024].Float(), 0, 0)
			}
		})
	}
}
