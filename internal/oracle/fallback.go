package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"tidemark/internal/value"
)

// FallingBack makes a scenario whose output has when_empty: zero. Its rows of zeros are those whose count is 0.
func FallingBack(rng *rand.Rand) Scenario {
	size, hop, slides, failing := seconds(rng, 1, 9), seconds(rng, 1, 4), rng.IntN(3) == 0, rng.IntN(4)
	window := fmt.Sprintf("Hopping(ms, %d, %d)", ms(size), ms(hop))
	if slides {
		window = fmt.Sprintf("Sliding(ms, %d)", ms(size))
	}
	instants := func(events []*Event) (all []value.Time) {
		for _, e := range events {
			all = append(all, e.t, e.t+size)
		}
		if !slides {
			all = nil
			for end := events[0].t / hop * hop; end <= events[len(events)-1].t+size+hop; end += hop {
				all = append(all, end)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(all)))
	}
	return Scenario{
		Name: "when empty", Inputs: 1, Keyed: true, WhenEmpty: "zero",
		Query: "SELECT System.Timestamp() AS t, k, 0 AS n, COUNT(*) AS c, SUM(g) + 1 AS total, MAX(g) AS high, SUM(g) / COUNT(*) AS mean " +
			fmt.Sprintf("FROM a TIMESTAMP BY ts GROUP BY k, %s HAVING COUNT(*) <> %d", window, failing),
		define: func(events []*Event) (rows []Row) {
			for key, group := range byKey(events) {
				showing := false
				for _, at := range instants(group) {
					var gs []int64
					for _, e := range between(group, at-size, at, false) {
						gs = append(gs, e.G)
					}
					holds := len(gs) > 0 && len(gs) != failing
					if holds {
						rows = append(rows, Row{T: at, K: key, Columns: []any{len(gs), sum(gs) + 1, slices.Max(gs), sum(gs) / int64(len(gs))}})
					} else if showing {
						rows = append(rows, Row{T: at, K: key, Columns: []any{0, 1, nil, nil}})
					}
					showing = holds
				}
			}
			return rows
		},
	}
}
