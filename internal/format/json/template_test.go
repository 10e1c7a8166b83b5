package json

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// BenchmarkTemplates shows what the template cache and its vector code each save, in the quickest block.
func BenchmarkTemplates(b *testing.B) {
	const events = 1000
	for name, readings := range map[string]int{"flat": 0, "nested": 10} {
		r, block := rand.New(rand.NewPCG(1, 2)), format.Block{Last: true, Memory: new(format.Memory)}
		for range events {
			reading := func() string {
				return fmt.Sprintf(`"humidity":%.2f,"battery":%.2f,"lat":%.2f,"lon":%.2f,"status":%q`,
					100*r.Float64(), 100*r.Float64(), 50+r.Float64(), 4+r.Float64(), []string{"running", "charging"}[r.IntN(2)])
			}
			block.Data = fmt.Appendf(block.Data, `{"eventId":"%x","deviceId":"device-%d","site":"hamburg-1","firmware":"4.12.7+build.381",%s`,
				r.Uint64(), r.IntN(10_000), reading())
			for i := range readings {
				block.Data = fmt.Appendf(block.Data, `,"r%d":{%s}`, i, reading())
			}
			block.Data = fmt.Appendf(block.Data, `,"temperature":%.2f,"ts":"2026-01-01T00:00:00.%03dZ"}`+"\n", 100*r.Float64(), r.IntN(1000))
		}
		block.Emit = func(_ int64, _ []byte, _ []value.Value, err error) {
			if err != nil {
				b.Fatal(err)
			}
		}
		for _, way := range []string{"vectors", "portable", "none"} {
			b.Run(name+"/"+way, func(b *testing.B) {
				f, best := NewFile(format.NewSelection([][]string{{"deviceId"}, {"ts"}, {"temperature"}})), time.Hour
				if portable = way == "portable"; way == "none" {
					f.templates = nil
				}
				defer func() { portable = false }()
				for b.Loop() {
					start := time.Now()
					if _, err := f.Read(b.Context(), &block); err != nil {
						b.Fatal(err)
					}
					best = min(best, time.Since(start))
				}
				b.ReportMetric(float64(best.Nanoseconds())/events, "best-ns/event")
			})
		}
	}
}
