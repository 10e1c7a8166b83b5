package oracle

import (
	"fmt"
	"math/rand/v2"

	"tidemark/internal/value"
)

// joined tries every pair; rows sees a left event with all its matches.
func joined(rng *rand.Rand, kind, n string, rows func(left *Event, matches []*Event, upper value.Time) []Row) Scenario {
	lower := seconds(rng, -4, 2)
	upper := lower + seconds(rng, 0, 5)
	return Scenario{
		Name: kind, Inputs: 2, Keyed: true,
		Query: fmt.Sprintf(`SELECT System.Timestamp() AS t, a.k, %s AS n FROM a TIMESTAMP BY ts %s b TIMESTAMP BY ts
			ON a.k = b.k AND DATEDIFF(ms, a, b) BETWEEN %d AND %d AND a.g = b.g AND a.v <> b.v`, n, kind, ms(lower), ms(upper)),
		define: func(events []*Event) (all []Row) {
			for _, l := range where(events, func(e *Event) bool { return e.Partition.Input == 0 }) {
				all = append(all, rows(l, where(events, func(r *Event) bool {
					return r.Partition.Input == 1 && l.K == r.K && l.G == r.G && lower <= r.t-l.t && r.t-l.t <= upper && l.V != nil && r.V != nil && *l.V != *r.V
				}), upper)...)
			}
			return all
		},
	}
}

const pairNumber = "a.id * 10000 + COALESCE(b.id, 9999)"

func pairs(left *Event, matches []*Event, _ value.Time) (rows []Row) {
	for _, right := range matches {
		rows = append(rows, Row{T: max(left.t, right.t), K: left.K, N: left.ID*10000 + right.ID})
	}
	return rows
}

func innerJoin(rng *rand.Rand) Scenario { return joined(rng, "JOIN", pairNumber, pairs) }

func leftJoin(rng *rand.Rand) Scenario {
	return joined(rng, "LEFT JOIN", pairNumber, func(left *Event, matches []*Event, upper value.Time) []Row {
		if len(matches) == 0 {
			return []Row{{T: left.t + max(upper, 0), K: left.K, N: left.ID*10000 + 9999}}
		}
		return pairs(left, matches, upper)
	})
}

func semiJoin(rng *rand.Rand) Scenario {
	return joined(rng, "LEFT SEMI JOIN", "a.id", func(left *Event, matches []*Event, _ value.Time) []Row {
		if len(matches) == 0 {
			return nil
		}
		return []Row{{T: max(left.t, matches[0].t), K: left.K, N: left.ID}}
	})
}

// Colours is the reference data: none for a g of 0, one for 1 and two for 2.
var Colours = ColoursOf(0)

// ColoursOf gives version 0, 1 or 2 of Colours. No two versions share a code.
func ColoursOf(version int) []value.Value {
	shift := 3 * int64(version)
	return []value.Value{colour(1, shift+1), colour(2, shift+2), colour(2, shift+3)}
}

func colour(g, code int64) value.Value {
	return value.Record([]value.Field{{Name: "g", Value: value.Bigint(g)}, {Name: "code", Value: value.Bigint(code)}})
}

func referenceJoin(*rand.Rand) Scenario {
	return Scenario{
		Name: "reference join", Inputs: 1, Keyed: true,
		Query: "SELECT System.Timestamp() AS t, k, id * 10 + COALESCE(r.code, 0) AS n FROM a TIMESTAMP BY ts LEFT JOIN r ON a.g = r.g",
		define: func(events []*Event) (rows []Row) {
			for _, e := range events {
				shift := 3 * int64(e.Colours)
				for _, code := range [][]int64{{0}, {shift + 1}, {shift + 2, shift + 3}}[e.G] {
					rows = append(rows, Row{T: e.t, K: e.K, N: e.ID*10 + code})
				}
			}
			return rows
		},
	}
}

func union(rng *rand.Rand) Scenario {
	size := seconds(rng, 1, 6)
	return Scenario{
		Name: "union", Inputs: 2, Keyed: true,
		Query: fmt.Sprintf(`WITH both AS (SELECT id, k, g, v FROM a TIMESTAMP BY ts UNION SELECT id, k, g, v FROM b TIMESTAMP BY ts)
			SELECT System.Timestamp() AS t, k, 0 AS n, %s FROM both GROUP BY k, Tumbling(ms, %d)`, aggregates, ms(size)),
		define: func(events []*Event) []Row { return windowsOver(events, size, size, 0, false) },
	}
}
