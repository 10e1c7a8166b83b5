package oracle

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"tidemark/internal/value"
)

func grouped(name, window string, define func([]*Event) []Row) Scenario {
	return Scenario{
		Name: name, Inputs: 1, Keyed: true, define: define,
		Query: "SELECT System.Timestamp() AS t, k, 0 AS n, " + aggregates + " FROM a TIMESTAMP BY ts GROUP BY k, " + window,
	}
}

func rowsAt(end value.Time, events []*Event) (rows []Row) {
	for key, group := range byKey(events) {
		rows = append(rows, Row{T: end, K: key, Columns: aggregate(group)})
	}
	return rows
}

// windowsOver tries every window end near the events.
func windowsOver(events []*Event, size, hop, offset value.Time, includesStart bool) (rows []Row) {
	if len(events) == 0 {
		return nil
	}
	for end := (events[0].t/hop-5)*hop + offset; end <= events[len(events)-1].t+size; end += hop {
		rows = append(rows, rowsAt(end, between(events, end-size, end, includesStart))...)
	}
	return rows
}

func between(events []*Event, start, end value.Time, includesStart bool) []*Event {
	return where(events, func(e *Event) bool {
		if includesStart {
			return start <= e.t && e.t < end
		}
		return start < e.t && e.t <= end
	})
}

func tumbling(rng *rand.Rand) Scenario {
	size, offset, includesStart := seconds(rng, 1, 7), -value.Time(rng.IntN(2))*value.Millisecond, rng.IntN(3) == 0
	window := fmt.Sprintf("TumblingWindow(Duration(ms, %d), Offset(ms, %d))", ms(size), ms(offset))
	s := grouped("tumbling", window, func(events []*Event) []Row { return windowsOver(events, size, size, offset, includesStart) })
	s.IncludesStart, s.Provisional = includesStart, true
	return s
}

func hopping(rng *rand.Rand) Scenario {
	size, hop, offset, includesStart := seconds(rng, 1, 14), seconds(rng, 1, 5), value.Time(rng.IntN(2))*value.Second/2, rng.IntN(3) == 0
	window := fmt.Sprintf("HoppingWindow(ms, %d, %d, %d) HAVING COUNT(*) <> 3", ms(size), ms(hop), ms(offset))
	s := grouped("hopping", window, func(events []*Event) []Row {
		return slices.DeleteFunc(windowsOver(events, size, hop, offset, includesStart), func(r Row) bool { return r.Columns[0] == 3 })
	})
	s.IncludesStart, s.Provisional = includesStart, true
	return s
}

func sliding(rng *rand.Rand) Scenario {
	size := seconds(rng, 1, 12)
	return grouped("sliding", fmt.Sprintf("SlidingWindow(ms, %d)", ms(size)), func(events []*Event) (rows []Row) {
		for _, group := range byKey(events) {
			instants := map[value.Time]bool{}
			for _, e := range group {
				instants[e.t], instants[e.t+size] = true, true
			}
			for at := range instants {
				rows = append(rows, rowsAt(at, where(group, func(e *Event) bool { return at-size < e.t && e.t <= at }))...)
			}
		}
		return rows
	})
}

// sessionsOver walks through time, from one event, timeout or check to the next.
func sessionsOver(events []*Event, timeout, longest value.Time) (rows []Row) {
	for len(events) > 0 {
		var members []*Event
		start := events[0].t
		for ends, check := start+timeout, (start+longest-1)/longest*longest; ; {
			if len(events) > 0 && events[0].t <= min(ends, check) {
				members, ends, events = append(members, events[0]), events[0].t+timeout, events[1:]
				continue
			}
			if ends <= check {
				rows = append(rows, rowsAt(ends, members)...)
				break
			}
			if check-start >= longest {
				rows, members, start = append(rows, rowsAt(check, members)...), nil, check
			}
			check += longest
		}
	}
	return rows
}

func session(rng *rand.Rand) Scenario {
	timeout, longest := seconds(rng, 1, 5), seconds(rng, 5, 15)
	s := grouped("session", fmt.Sprintf("SessionWindow(ms, %d, %d) OVER (PARTITION BY k)", ms(timeout), ms(longest)), func(events []*Event) (rows []Row) {
		for _, group := range byKey(events) {
			rows = append(rows, sessionsOver(group, timeout, longest)...)
		}
		return rows
	})
	s.Provisional = true
	return s
}

func sharedSession(rng *rand.Rand) Scenario {
	timeout, longest := seconds(rng, 1, 3), seconds(rng, 3, 15)
	s := grouped("shared session", fmt.Sprintf("SessionWindow(ms, %d, %d)", ms(timeout), ms(longest)), func(events []*Event) []Row {
		return sessionsOver(events, timeout, longest)
	})
	s.Keyed, s.Global, s.Provisional = false, true, true
	return s
}

func snapshot(*rand.Rand) Scenario {
	return grouped("snapshot", "System.Timestamp()", func(events []*Event) (rows []Row) {
		for i, first := range events {
			if i == 0 || events[i-1].t != first.t {
				rows = append(rows, rowsAt(first.t, where(events, func(e *Event) bool { return e.t == first.t }))...)
			}
		}
		return rows
	})
}

func chained(rng *rand.Rand) Scenario {
	inner, outer := seconds(rng, 1, 3), seconds(rng, 2, 9)
	return Scenario{
		Name: "window over window", Inputs: 1, Keyed: true,
		Query: fmt.Sprintf(`WITH counts AS (SELECT k, COUNT(*) AS v FROM a TIMESTAMP BY ts GROUP BY k, Tumbling(ms, %d))
			SELECT System.Timestamp() AS t, k, 0 AS n, COUNT(*) AS c, SUM(v) AS total FROM counts GROUP BY k, Sliding(ms, %d)`, ms(inner), ms(outer)),
		define: func(events []*Event) (rows []Row) {
			counts, seen := windowsOver(events, inner, inner, 0, false), map[string]bool{}
			for _, count := range counts {
				for _, at := range []value.Time{count.T, count.T + outer} {
					c, total := 0, 0
					for _, other := range counts {
						if other.K == count.K && at-outer < other.T && other.T <= at {
							c, total = c+1, total+other.Columns[0].(int)
						}
					}
					if row := (Row{T: at, K: count.K, Columns: []any{c, total}}); c > 0 && !seen[row.String()] {
						rows, seen[row.String()] = append(rows, row), true
					}
				}
			}
			return rows
		},
	}
}

func severalWindows(rng *rand.Rand) Scenario {
	short, long := seconds(rng, 1, 3), seconds(rng, 4, 9)
	return Scenario{
		Name: "several windows", Inputs: 1, Keyed: true,
		Query: fmt.Sprintf(`SELECT System.Timestamp() AS t, k, CAST(System.Window().Id AS bigint) AS n, %s FROM a TIMESTAMP BY ts
			GROUP BY k, Windows(Window('0', Tumbling(ms, %d)), Window('1', Hopping(ms, %d, %[2]d)))`, aggregates, ms(short), ms(long)),
		define: func(events []*Event) []Row {
			rows := windowsOver(events, long, short, 0, false)
			for i := range rows {
				rows[i].N = 1
			}
			return append(rows, windowsOver(events, short, short, 0, false)...)
		},
	}
}
