package oracle

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Revisable has a maker of random scenarios for each kind of query that late events can revise.
var Revisable = []func(*rand.Rand) Scenario{
	tumbling, hopping, session, sharedSession, severalWindows, referenceJoin, union, layered, layered, layered, busySessions,
}

// busySessions gives only some sessions, so late events bring rows and take them away.
func busySessions(rng *rand.Rand) Scenario {
	s := session(rng)
	all := s.define
	s.Query += " HAVING COUNT(*) % 3 <> 0"
	s.define = func(events []*Event) []Row {
		return slices.DeleteFunc(all(events), func(r Row) bool { return r.Columns[0].(int)%3 == 0 })
	}
	return s
}

// anyWindow gives a window that is grouped by k, and its definition.
func anyWindow(rng *rand.Rand, kinds int) (string, func([]*Event) []Row) {
	size, hop := seconds(rng, 1, 8), seconds(rng, 1, 4)
	switch rng.IntN(kinds) {
	case 0:
		return fmt.Sprintf("Tumbling(ms, %d)", ms(size)), func(events []*Event) []Row { return windowsOver(events, size, size, 0, false) }
	case 1:
		return fmt.Sprintf("Hopping(ms, %d, %d)", ms(size), ms(hop)), func(events []*Event) []Row { return windowsOver(events, size, hop, 0, false) }
	case 2:
		return fmt.Sprintf("SessionWindow(ms, %d, %d) OVER (PARTITION BY k)", ms(hop), ms(hop+size)), func(events []*Event) (rows []Row) {
			for _, group := range byKey(events) {
				rows = append(rows, sessionsOver(group, hop, hop+size)...)
			}
			return rows
		}
	default:
		return "System.Timestamp()", snapshot(rng).define
	}
}

// layered is a window over another, whose HAVING withdraws rows. Now and then its key is one of the other's aggregates.
func layered(rng *rand.Rand) Scenario {
	inner, defineInner := anyWindow(rng, 3)
	outer, defineOuter := anyWindow(rng, 4)
	key, keyed := "k", rng.IntN(3) > 0
	if !keyed {
		key = "CONCAT('n', CAST(COUNT(*) % 2 AS nvarchar(max)))"
	}
	return Scenario{
		Name: "layered windows", Inputs: 1, Keyed: keyed,
		Query: fmt.Sprintf(`WITH named AS (SELECT k AS device, %s AS name, COUNT(*) AS v FROM a TIMESTAMP BY ts GROUP BY k, %s HAVING COUNT(*) <> 2),
			counts AS (SELECT name AS k, v FROM named)
			SELECT System.Timestamp() AS t, k, 0 AS n, COUNT(*) AS c, SUM(v) AS total, AVG(v) AS mean, MIN(v) AS low, MAX(v) AS high, COUNT(DISTINCT v) AS kinds
			FROM counts GROUP BY k, %s`, key, inner, outer),
		define: func(events []*Event) []Row {
			var counts []*Event
			for _, row := range defineInner(events) {
				count := int64(row.Columns[0].(int))
				if !keyed {
					row.K = fmt.Sprint("n", count%2)
				}
				if count != 2 {
					counts = append(counts, &Event{t: row.T, K: row.K, V: &count})
				}
			}
			slices.SortFunc(counts, func(a, b *Event) int { return cmp.Compare(a.t, b.t) })
			rows := defineOuter(counts)
			for i := range rows {
				rows[i].Columns = rows[i].Columns[:6]
			}
			return rows
		},
	}
}

// Delayed gives the same events as they would arrive if some were held up for seconds, and some for up to longest.
func Delayed(rng *rand.Rand, log []*Event, longest value.Time) (delayed []*Event) {
	share := 2 + rng.IntN(8)
	for _, e := range log {
		own := *e
		switch rng.IntN(2 * share) {
		case 0, 1:
			own.Arrival += seconds(rng, 1, 30)
		case 2:
			own.Arrival += value.Time(rng.Int64N(int64(longest/value.Second))) * value.Second
		}
		delayed = append(delayed, &own)
	}
	slices.SortStableFunc(delayed, func(a, b *Event) int { return cmp.Compare(a.Arrival, b.Arrival) })
	offsets := map[record.InputPartition]int64{}
	for _, e := range delayed {
		e.Offset = offsets[e.Partition]
		offsets[e.Partition]++
	}
	return delayed
}
