package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"tidemark/internal/value"
)

// GlobalMakers has scenarios whose keyed steps feed a step with no key, and whose rows are final. Late events can revise them.
var GlobalMakers = []func(*rand.Rand) Scenario{topPerWindow, totalOfWindows, rollUp, eventsAndWindows, sharedSession}

// RunningGlobalMakers has those whose rows change.
var RunningGlobalMakers = []func(*rand.Rand) Scenario{topTotals, grandTotal}

const summary = "SELECT System.Timestamp() AS t, 'all' AS k, 0 AS n, COUNT(*) AS c, SUM(v) AS total FROM %s GROUP BY Tumbling(ms, %d)"

// summarised is the definition of summary, over events that need only a time and a value.
func summarised(events []*Event, size value.Time) (rows []Row) {
	windows := map[value.Time][]int64{}
	for _, e := range events {
		end := (e.t + size - 1) / size * size
		windows[end] = append(windows[end], *e.V)
	}
	for end, values := range windows {
		rows = append(rows, Row{T: end, K: "all", Columns: []any{len(values), sum(values)}})
	}
	return rows
}

// keyedCounts gives a step called counts, and its rows as events.
func keyedCounts(rng *rand.Rand) (string, func([]*Event) []*Event) {
	window, define := anyWindow(rng, 3)
	return "WITH counts AS (SELECT k, COUNT(*) AS v FROM a TIMESTAMP BY ts GROUP BY k, " + window + " HAVING COUNT(*) <> 2) ", func(events []*Event) (counts []*Event) {
		for _, row := range define(events) {
			if count := int64(row.Columns[0].(int)); count != 2 {
				counts = append(counts, &Event{t: row.T, K: row.K, V: &count})
			}
		}
		return counts
	}
}

func totalOfWindows(rng *rand.Rand) Scenario {
	with, counts := keyedCounts(rng)
	size := seconds(rng, 1, 9)
	return Scenario{
		Name: "total of windows", Inputs: 1, Global: true, Query: with + fmt.Sprintf(summary, "counts", ms(size)),
		define: func(events []*Event) []Row { return summarised(counts(events), size) },
	}
}

// rollUp writes each key's rows and their total to one output.
func rollUp(rng *rand.Rand) Scenario {
	with, counts := keyedCounts(rng)
	size := seconds(rng, 1, 9)
	return Scenario{
		Name: "roll-up", Inputs: 1, Global: true,
		Query: with + "SELECT System.Timestamp() AS t, k, 0 AS n, 1 AS c, v AS total FROM counts UNION " + fmt.Sprintf(summary, "counts", ms(size)),
		define: func(events []*Event) []Row {
			rows := summarised(counts(events), size)
			for _, count := range counts(events) {
				rows = append(rows, Row{T: count.t, K: count.K, Columns: []any{1, *count.V}})
			}
			return rows
		},
	}
}

// eventsAndWindows has events pass the keyed step by, so they come to the global one ahead of the watermark.
func eventsAndWindows(rng *rand.Rand) Scenario {
	with, counts := keyedCounts(rng)
	size := seconds(rng, 1, 9)
	return Scenario{
		Name: "events and windows", Inputs: 1, Global: true,
		Query: with + fmt.Sprintf(summary, "counts", ms(size)) + " UNION SELECT System.Timestamp() AS t, k, id + 1 AS n, 1 AS c, g AS total FROM a TIMESTAMP BY ts",
		define: func(events []*Event) []Row {
			rows := summarised(counts(events), size)
			for _, e := range events {
				rows = append(rows, Row{T: e.t, K: e.K, N: e.ID + 1, Columns: []any{1, e.G}})
			}
			return rows
		},
	}
}

func grandTotal(*rand.Rand) Scenario {
	return Scenario{
		Name: "grand total", Inputs: 1, Global: true,
		Query: "SELECT " + fixedTime + `, 'all' AS k, 0 AS n, COUNT(*) AS groups, SUM(c) AS events, MAX(c) AS most
			FROM (SELECT k, g, COUNT(*) AS c FROM a TIMESTAMP BY ts GROUP BY k, g) GROUP BY 'all'`,
		define: func(events []*Event) []Row {
			var counts []int64
			for _, each := range tallies(events) {
				counts = append(counts, each.count)
			}
			if counts == nil {
				return nil
			}
			return []Row{{T: longAgo, K: "all", Columns: []any{len(counts), sum(counts), slices.Max(counts)}}}
		},
	}
}
