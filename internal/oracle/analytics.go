package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"tidemark/internal/value"
)

// perEvent gives a row for each event; columns sees the events of its key up to and including it.
func perEvent(name, selected string, columns func(e *Event, soFar []*Event) []any) Scenario {
	return Scenario{
		Name: name, Inputs: 1, Keyed: true,
		Query: "SELECT System.Timestamp() AS t, k, id AS n, " + selected + " FROM a TIMESTAMP BY ts WHERE g <> 2",
		define: func(events []*Event) (rows []Row) {
			for i, e := range events {
				if e.G != 2 {
					rows = append(rows, Row{e.t, e.K, e.ID, columns(e, where(events[:i+1], func(o *Event) bool { return o.K == e.K }))})
				}
			}
			return rows
		},
	}
}

func lag(rng *rand.Rand) Scenario {
	limit, back := seconds(rng, 1, 10), 1+rng.IntN(3)
	over := fmt.Sprintf("OVER (PARTITION BY k LIMIT DURATION(ms, %d) WHEN g > 0)", ms(limit))
	return perEvent("lag", fmt.Sprintf("LAG(v, %d, -99) %s AS before, LAST(id) %[2]s AS latest", back, over), func(e *Event, soFar []*Event) []any {
		candidates := where(soFar, func(o *Event) bool { return o.G > 0 && e.t-o.t <= limit })
		columns := []any{-99, nil}
		if len(candidates) > 0 {
			columns[1] = candidates[len(candidates)-1].ID
		}
		if earlier := where(candidates, func(o *Event) bool { return o != e }); len(earlier) >= back {
			columns[0] = earlier[len(earlier)-back].value()
		}
		return columns
	})
}

func isFirst(rng *rand.Rand) Scenario {
	size := seconds(rng, 1, 10)
	return perEvent("isfirst", fmt.Sprintf("ISFIRST(ms, %d) OVER (PARTITION BY k WHEN v IS NOT NULL) AS opens", ms(size)), func(e *Event, soFar []*Event) []any {
		together := where(soFar, func(o *Event) bool { return o.V != nil && (o.t-1)/size == (e.t-1)/size })
		if len(together) > 0 && together[0] == e {
			return []any{1}
		}
		return []any{0}
	})
}

func aggregateOver(rng *rand.Rand) Scenario {
	limit := seconds(rng, 1, 12)
	over := fmt.Sprintf("OVER (PARTITION BY k LIMIT DURATION(ms, %d) WHEN g <> 1)", ms(limit))
	return perEvent("aggregates with OVER", fmt.Sprintf("COUNT(*) %s AS c, SUM(v) %[1]s AS total, MAX(v) %[1]s AS high, "+
		"COUNT(DISTINCT v) %[1]s AS kinds, APPROX_PERCENTILE(g, 0.5) %[1]s AS middle, FIRST_VALUE(v) %[1]s AS earliest", over), func(e *Event, soFar []*Event) []any {
		candidates := where(soFar, func(o *Event) bool { return o.G != 1 && e.t-o.t <= limit })
		if len(candidates) == 0 {
			return []any{0, nil, nil, 0, nil, nil}
		}
		all := aggregate(candidates)
		return []any{all[0], all[1], all[4], all[5], all[10], all[11]}
	})
}

func deduplicate(rng *rand.Rand) Scenario {
	within := seconds(rng, 1, 10)
	if rng.IntN(5) == 0 {
		within = value.Never
	}
	return Scenario{
		Name: "deduplicate", Inputs: 1, Keyed: true, DeduplicateWithin: within,
		Query: "SELECT System.Timestamp() AS t, k, id AS n FROM a TIMESTAMP BY ts",
		define: func(events []*Event) (rows []Row) {
			var kept []*Event
			for _, e := range events {
				if !slices.ContainsFunc(kept, func(o *Event) bool { return o.K == e.K && o.G == e.G && e.t-o.t <= within }) {
					kept, rows = append(kept, e), append(rows, Row{T: e.t, K: e.K, N: e.ID})
				}
			}
			return rows
		},
	}
}
