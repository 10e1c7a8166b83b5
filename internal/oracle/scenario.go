package oracle

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"tidemark/internal/value"
)

// Scenario is a query with the definition of its results. Its inputs are a and, if it has two, b; its
// reference data is Colours, as r. Each row starts with t, k and a number n, which together are unique.
type Scenario struct {
	Name   string
	Query  string
	Inputs int
	// Keyed says that every operator is keyed by k, so that the query can be partitioned or repartitioned.
	Keyed bool
	// Global says that it ends in a step with no key, so that it can be repartitioned only.
	Global        bool
	PerKey        bool // it uses TIMESTAMP BY ... OVER k
	IncludesStart bool
	WhenEmpty     string
	TimeZone      string
	Provisional   bool // it can have provisional results
	// DeduplicateWithin, if not 0, deduplicates the input by k and g.
	DeduplicateWithin value.Time
	Retain            value.Time // 0 for ever

	define func(events []*Event) []Row
}

// Row is one expected result.
type Row struct {
	T       value.Time
	K       string
	N       int64
	Columns []any
}

// String is the row as Format writes one of the engine's.
func (r Row) String() string { return text(append([]any{r.T.String(), r.K, r.N}, r.Columns...)) }

// Format writes one of the engine's rows so that it can be compared with the oracle's.
func Format(row []value.Value) string {
	var plain any
	if err := json.Unmarshal(value.AppendJSON(nil, value.Array(row)), &plain); err != nil {
		panic(err)
	}
	return text(plain)
}

func text(v any) string {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}

// Expect gives the rows of the whole log, as sorted text, that are stamped before a time.
func (s *Scenario) Expect(log []*Event, rules Rules, before value.Time) []string {
	var rows []string
	for _, row := range s.define(stamp(log, rules, s.PerKey)) {
		if row.T < before {
			rows = append(rows, row.String())
		}
	}
	slices.Sort(rows)
	return rows
}

// Dropped gives the sorted payloads of the events that the ordering rules make dead letters of.
func (s *Scenario) Dropped(log []*Event, rules Rules) []string {
	var payloads []string
	kept := stamp(log, rules, s.PerKey)
	for _, e := range log {
		if !slices.ContainsFunc(kept, func(k *Event) bool { return k.ID == e.ID }) {
			payloads = append(payloads, string(e.JSON()))
		}
	}
	slices.Sort(payloads)
	return payloads
}

// Difference describes how two sorted lists of rows differ, or is "".
func Difference(want, got []string) string {
	if slices.Equal(want, got) {
		return ""
	}
	only := func(rows, others []string) string {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) })
		return strings.Join(rows[:min(len(rows), 3)], "\n    ")
	}
	return fmt.Sprintf("want %d rows, got %d\n  missing:\n    %s\n  extra:\n    %s", len(want), len(got), only(want, got), only(got, want))
}

// Makers has a maker of random scenarios for each operator.
var Makers = []func(*rand.Rand) Scenario{
	tumbling, hopping, sliding, session, sharedSession, snapshot, chained, severalWindows,
	lag, isFirst, aggregateOver, deduplicate, innerJoin, leftJoin, semiJoin, referenceJoin, union,
}

// Random makes a scenario with the nth maker, now and then with a watermark for each key.
func Random(rng *rand.Rand, n int) Scenario { return RandomOf(Makers, rng, n) }

// RandomOf is Random for any list of makers.
func RandomOf(makers []func(*rand.Rand) Scenario, rng *rand.Rand, n int) Scenario {
	s := makers[n%len(makers)](rng)
	if s.Keyed && s.DeduplicateWithin == 0 && rng.IntN(4) == 0 {
		s.Query, s.PerKey, s.Provisional = strings.ReplaceAll(s.Query, "TIMESTAMP BY ts", "TIMESTAMP BY ts OVER k"), true, false
	}
	return s
}

const aggregates = "COUNT(*) AS c, SUM(v) AS total, AVG(v) AS mean, MIN(v) AS low, MAX(v) AS high, COUNT(DISTINCT v) AS kinds, " +
	"TopOne(id) OVER (ORDER BY g DESC) AS best, Collect(id) AS ids, " +
	"COUNT(DISTINCT v) FILTER (WHERE g = 1) AS some, APPROX_COUNT_DISTINCT(v) AS about, APPROX_PERCENTILE(g, 0.5) AS middle, " +
	"FIRST_VALUE(v) AS earliest, LAST_VALUE(id) FILTER (WHERE v IS NOT NULL) AS latest"

// aggregate is the definition of aggregates.
func aggregate(events []*Event) []any {
	var values, ids, gs []int64
	var latest int64
	some := map[int64]bool{}
	best := events[0]
	for _, e := range events {
		if ids, gs = append(ids, e.ID), append(gs, e.G); e.V != nil {
			if values, latest = append(values, *e.V), e.ID; e.G == 1 {
				some[*e.V] = true
			}
		}
		if e.G > best.G {
			best = e
		}
	}
	middle := float64(slices.Sorted(slices.Values(gs))[(len(gs)-1)/2])
	if len(values) == 0 {
		return []any{len(events), nil, nil, nil, nil, 0, best.ID, ids, 0, 0, middle, nil, nil}
	}
	kinds := len(slices.Compact(slices.Sorted(slices.Values(values))))
	return []any{len(events), sum(values), float64(sum(values)) / float64(len(values)), slices.Min(values), slices.Max(values), kinds, best.ID, ids,
		len(some), kinds, middle, values[0], latest}
}

func sum(values []int64) (total int64) {
	for _, v := range values {
		total += v
	}
	return total
}

func byKey(events []*Event) map[string][]*Event {
	groups := map[string][]*Event{}
	for _, e := range events {
		groups[e.K] = append(groups[e.K], e)
	}
	return groups
}

func ms(span value.Time) int64 { return int64(span / value.Millisecond) }
