package oracle

// Echo gives a statement to follow the scenario's, for a second output. It is a UNION that repeats each event of
// input a, so the order of its rows depends on how the events were cut into batches. The input must not be deduplicated.
func (s *Scenario) Echo() Scenario {
	from := " FROM a TIMESTAMP BY ts"
	if s.PerKey {
		from += " OVER k"
	}
	return Scenario{
		Name: "echo", Inputs: s.Inputs, Keyed: true, PerKey: s.PerKey,
		Query: "SELECT System.Timestamp() AS t, k, id * 2 AS n INTO second" + from +
			" UNION SELECT System.Timestamp() AS t, k, id * 2 + 1 AS n" + from,
		define: func(events []*Event) (rows []Row) {
			for _, e := range where(events, func(e *Event) bool { return e.Partition.Input == 0 }) {
				rows = append(rows, Row{T: e.t, K: e.K, N: e.ID * 2}, Row{T: e.t, K: e.K, N: e.ID*2 + 1})
			}
			return rows
		},
	}
}
