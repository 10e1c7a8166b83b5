package stream

import (
	"testing"

	"tidemark/internal/value"
)

// BenchmarkRevise is BenchmarkOperators under each action. With "late", one event in a hundred is up to a minute late.
func BenchmarkRevise(b *testing.B) {
	const totals = "SELECT k, COUNT(*) AS n, AVG(v) AS mean FROM a TIMESTAMP BY ts GROUP BY k, "
	for _, bench := range [][2]string{
		{"filter", "SELECT k, v FROM a TIMESTAMP BY ts WHERE v > 50"},
		{"tumbling", totals + "Tumbling(second, 10)"},
		{"hopping", totals + "Hopping(second, 60, 30)"},
		{"session", totals + "Session(second, 3, 600) OVER (PARTITION BY k)"},
		{"layered", "WITH c AS (" + totals + "Tumbling(second, 10)) SELECT k, MAX(n) AS most FROM c GROUP BY k, Tumbling(minute, 1)"},
	} {
		for _, load := range []struct {
			name string
			lateness
		}{{"adjust", lateness{}}, {"revise", lateness{reviseWithin: value.Day}}, {"late", lateness{value.Day, 100}}} {
			b.Run(bench[0]+"/"+load.name, func(b *testing.B) {
				benchmarkLateness(b, "", bench[1], OutputOptions{RowID: []string{"k"}}, load.lateness)
			})
		}
	}
}

type lateness struct {
	reviseWithin value.Time
	oneIn        int // of the events is late, or none if it is 0
}
