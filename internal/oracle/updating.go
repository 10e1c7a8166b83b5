package oracle

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"tidemark/internal/value"
)

// UpdatingMakers has the scenarios whose rows change, or that keep state with no time bound. They define the final rows.
var UpdatingMakers = []func(*rand.Rand) Scenario{
	runningTotal, forgottenTotal, topEvents, latestEvent, topPerWindow, topTotals, totalOfTotals, totalOfTop,
	unboundedJoin, joinOfTotals,
}

// ExpectAt gives the rows, as sorted text, of the events that are stamped before a watermark.
func (s *Scenario) ExpectAt(log []*Event, rules Rules, watermark value.Time) (rows []string) {
	for _, row := range s.define(where(stamp(log, rules, s.PerKey), func(e *Event) bool { return e.t < watermark })) {
		if row.T < watermark {
			rows = append(rows, row.String())
		}
	}
	slices.Sort(rows)
	return rows
}

const longAgo = Origin - value.Day

// fixedTime stands in for t where a row must keep its id as it changes.
var fixedTime = fmt.Sprintf("CAST('%s' AS datetime) AS t", longAgo)

func last(events []*Event) *Event { return events[len(events)-1] }

// sinceForgotten gives a key's events after its last silence of more than retain.
func sinceForgotten(events []*Event, retain value.Time) []*Event {
	for i := len(events) - 1; i > 0 && retain != 0; i-- {
		if events[i].t-events[i-1].t > retain {
			return events[i:]
		}
	}
	return events
}

func runningTotal(*rand.Rand) Scenario {
	return Scenario{
		Name: "running total", Inputs: 1, Keyed: true,
		Query: "SELECT System.Timestamp() AS t, k, 0 AS n, " + aggregates + " FROM a TIMESTAMP BY ts GROUP BY k HAVING COUNT(*) % 4 <> 0",
		define: func(events []*Event) (rows []Row) {
			for k, group := range byKey(events) {
				if len(group)%4 != 0 {
					rows = append(rows, Row{T: last(group).t, K: k, Columns: aggregate(group)})
				}
			}
			return rows
		},
	}
}

func forgottenTotal(rng *rand.Rand) Scenario {
	retain := seconds(rng, 1, 8)
	return Scenario{
		Name: "forgotten total", Inputs: 1, Keyed: true, Retain: retain,
		Query: "SELECT " + fixedTime + ", k, 0 AS n, " + aggregates + " FROM a TIMESTAMP BY ts GROUP BY k",
		define: func(events []*Event) (rows []Row) {
			for k, group := range byKey(events) {
				rows = append(rows, Row{T: longAgo, K: k, Columns: aggregate(sinceForgotten(group, retain))})
			}
			return rows
		},
	}
}

// highest gives the first n events by v from the highest, with NULL last and ties to the earlier.
func highest(events []*Event, n int) []*Event {
	worth := func(e *Event) int64 { return *cmp.Or(e.V, new(int64(-1000))) }
	return slices.SortedStableFunc(slices.Values(events), func(a, b *Event) int { return cmp.Compare(worth(b), worth(a)) })[:min(n, len(events))]
}

const numberedByValue = "(SELECT id, k, g, v, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC) AS place FROM a TIMESTAMP BY ts)"

// topEvents names documents by place, or else by event.
func topEvents(rng *rand.Rand) Scenario {
	limit, named := 1+rng.IntN(4), rng.IntN(2)
	return Scenario{
		Name: "top events", Inputs: 1, Keyed: true,
		Query: fmt.Sprintf("SELECT %s, k, %s AS n, place, id, System.Timestamp() AS stamped FROM %s WHERE place <= %d",
			fixedTime, []string{"place", "id"}[named], numberedByValue, limit),
		define: func(events []*Event) (rows []Row) {
			for k, group := range byKey(events) {
				for i, e := range highest(group, limit) {
					rows = append(rows, Row{T: longAgo, K: k, N: []int64{int64(i + 1), e.ID}[named], Columns: []any{i + 1, e.ID, e.t.String()}})
				}
			}
			return rows
		},
	}
}

func latestEvent(rng *rand.Rand) Scenario {
	retain := seconds(rng, 0, 3)
	return Scenario{
		Name: "latest event", Inputs: 1, Keyed: true, Retain: retain,
		Query: "SELECT " + fixedTime + `, k, 0 AS n, id FROM
			(SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC, id DESC) AS place FROM a TIMESTAMP BY ts) WHERE place = 1`,
		define: func(events []*Event) (rows []Row) {
			for k, group := range byKey(events) {
				latest := slices.MaxFunc(sinceForgotten(group, retain), func(a, b *Event) int { return cmp.Or(cmp.Compare(a.Own, b.Own), cmp.Compare(a.ID, b.ID)) })
				rows = append(rows, Row{T: longAgo, K: k, Columns: []any{latest.ID}})
			}
			return rows
		},
	}
}

// tally is the number of events with one k and g.
type tally struct {
	k        string
	g, count int64
}

// tallies come from the largest, and then by k and g.
func tallies(events []*Event) (all []tally) {
	for k, group := range byKey(events) {
		for g := range int64(3) {
			if count := len(where(group, func(e *Event) bool { return e.G == g })); count > 0 {
				all = append(all, tally{k, g, int64(count)})
			}
		}
	}
	slices.SortFunc(all, func(a, b tally) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.k, b.k), cmp.Compare(a.g, b.g))
	})
	return all
}

func leaders(events []*Event, at value.Time, limit int) (rows []Row) {
	all := tallies(events)
	for i, each := range all[:min(limit, len(all))] {
		rows = append(rows, Row{T: at, K: each.k, N: each.g, Columns: []any{each.count, i + 1}})
	}
	return rows
}

func topPerWindow(rng *rand.Rand) Scenario {
	size, limit := seconds(rng, 2, 10), 1+rng.IntN(3)
	return Scenario{
		Name: "top per window", Inputs: 1, Global: true,
		Query: fmt.Sprintf(`WITH counts AS (SELECT System.Timestamp() AS t, k, g, COUNT(*) AS c FROM a TIMESTAMP BY ts GROUP BY k, g, Tumbling(ms, %d))
			SELECT t, k, g AS n, c, place FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY t ORDER BY c DESC, k, g) AS place FROM counts) WHERE place < %d`, ms(size), limit+1),
		define: func(events []*Event) (rows []Row) {
			windows := map[value.Time][]*Event{}
			for _, e := range events {
				end := (e.t + size - 1) / size * size
				windows[end] = append(windows[end], e)
			}
			for end, window := range windows {
				rows = append(rows, leaders(window, end, limit)...)
			}
			return rows
		},
	}
}

func topTotals(rng *rand.Rand) Scenario {
	limit := 1 + rng.IntN(5)
	return Scenario{
		Name: "top totals", Inputs: 1, Global: true,
		Query: fmt.Sprintf(`SELECT %s, k, g AS n, c, place FROM (SELECT k, g, COUNT(*) AS c, ROW_NUMBER() OVER (ORDER BY COUNT(*) DESC, k, g) AS place
			FROM a TIMESTAMP BY ts GROUP BY k, g) WHERE place <= %d`, fixedTime, limit),
		define: func(events []*Event) []Row { return leaders(events, longAgo, limit) },
	}
}

// totalOfTotals has rows move between groups, which so become empty.
func totalOfTotals(*rand.Rand) Scenario {
	return Scenario{
		Name: "total of totals", Inputs: 1, Keyed: true,
		Query: "SELECT " + fixedTime + `, k, c % 3 AS n, COUNT(*) AS groups, SUM(c) AS events, MIN(c) AS least
			FROM (SELECT k, g, COUNT(*) AS c FROM a TIMESTAMP BY ts GROUP BY k, g) GROUP BY k, c % 3`,
		define: func(events []*Event) (rows []Row) {
			counts := map[tally][]int64{}
			for _, each := range tallies(events) {
				group := tally{k: each.k, g: each.count % 3}
				counts[group] = append(counts[group], each.count)
			}
			for group, all := range counts {
				rows = append(rows, Row{T: longAgo, K: group.k, N: group.g, Columns: []any{len(all), sum(all), slices.Min(all)}})
			}
			return rows
		},
	}
}

func totalOfTop(rng *rand.Rand) Scenario {
	limit := 2 + rng.IntN(12)
	return Scenario{
		Name: "total of a top", Inputs: 1, Keyed: true,
		Query: fmt.Sprintf("SELECT %s, k, 0 AS n, SUM(id * place) AS weighted, MIN(id) AS least FROM %s WHERE place <= %d GROUP BY k", fixedTime, numberedByValue, limit),
		define: func(events []*Event) (rows []Row) {
			for k, group := range byKey(events) {
				var ids, weighted []int64
				for i, e := range highest(group, limit) {
					ids, weighted = append(ids, e.ID), append(weighted, e.ID*int64(i+1))
				}
				rows = append(rows, Row{T: longAgo, K: k, Columns: []any{sum(weighted), slices.Min(ids)}})
			}
			return rows
		},
	}
}

func onInput(events []*Event, input int) []*Event {
	return where(events, func(e *Event) bool { return e.Partition.Input == input })
}

func unboundedJoin(rng *rand.Rand) Scenario {
	kind, retain := []string{"JOIN", "LEFT JOIN"}[rng.IntN(2)], seconds(rng, 0, 2)*4
	return Scenario{
		Name: "unbounded join", Inputs: 2, Keyed: true, Retain: retain,
		Query: fmt.Sprintf("SELECT System.Timestamp() AS t, a.k, %s AS n FROM a TIMESTAMP BY ts %s b TIMESTAMP BY ts ON a.k = b.k AND a.v %% 3 = b.v %% 3 AND a.g < b.g", pairNumber, kind),
		define: func(events []*Event) (rows []Row) {
			for _, l := range onInput(events, 0) {
				matches := where(onInput(events, 1), func(r *Event) bool {
					return l.K == r.K && l.V != nil && r.V != nil && *l.V%3 == *r.V%3 && l.G < r.G && (retain == 0 || max(l.t-r.t, r.t-l.t) <= retain)
				})
				if rows = append(rows, pairs(l, matches, 0)...); len(matches) == 0 && kind != "JOIN" {
					rows = append(rows, Row{T: l.t, K: l.K, N: l.ID*10000 + 9999})
				}
			}
			return rows
		},
	}
}

// joinOfTotals has matches come and go as either side changes.
func joinOfTotals(rng *rand.Rand) Scenario {
	kind := []string{"JOIN", "LEFT JOIN"}[rng.IntN(2)]
	return Scenario{
		Name: "join of totals", Inputs: 2, Keyed: true,
		Query: `WITH x AS (SELECT k, g, COUNT(*) AS c FROM a TIMESTAMP BY ts GROUP BY k, g), y AS (SELECT k, g, COUNT(*) AS c FROM b TIMESTAMP BY ts GROUP BY k, g)
			SELECT ` + fixedTime + ", x.k, x.g * 10 + COALESCE(y.g, 9) AS n, x.c, y.c AS other FROM x " + kind + " y ON x.k = y.k AND x.c < y.c",
		define: func(events []*Event) (rows []Row) {
			for _, x := range tallies(onInput(events, 0)) {
				before := len(rows)
				for _, y := range tallies(onInput(events, 1)) {
					if x.k == y.k && x.count < y.count {
						rows = append(rows, Row{T: longAgo, K: x.k, N: x.g*10 + y.g, Columns: []any{x.count, y.count}})
					}
				}
				if len(rows) == before && kind != "JOIN" {
					rows = append(rows, Row{T: longAgo, K: x.k, N: x.g*10 + 9, Columns: []any{x.count, nil}})
				}
			}
			return rows
		},
	}
}
