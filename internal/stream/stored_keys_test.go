package stream

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"tidemark/internal/migrate"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// storedKeysPath holds, for each of keyedQueries, the first release's state halfway through keyedEvents.
const storedKeysPath = "testdata/format-1-keys.json"

const (
	keyedFrom   = " FROM a TIMESTAMP BY ts "
	keyedTotals = "SELECT k, COUNT(*) AS n, SUM(v) AS s, MAX(v) AS m, COUNT(DISTINCT v) AS d, Collect(id) AS c" + keyedFrom
	keyedOver   = " OVER (PARTITION BY k LIMIT DURATION(second, 20)) AS x" + keyedFrom
)

// keyedQueries has every keyed operator. Patterns and anomaly models cannot be merged, so they go by text alone.
var keyedQueries = map[string]string{
	"tumbling":     keyedTotals + "GROUP BY k, Tumbling(second, 20)",
	"hopping":      keyedTotals + "GROUP BY k, Hopping(second, 17, 2)",
	"sliding":      keyedTotals + "GROUP BY k, Sliding(second, 13)",
	"session":      keyedTotals + "GROUP BY k, Session(second, 40, 600) OVER (PARTITION BY k)",
	"shared":       keyedTotals + "GROUP BY k, Session(second, 40, 600)",
	"own clock":    keyedTotals + "OVER k GROUP BY k, Hopping(second, 17, 2)",
	"own sliding":  keyedTotals + "OVER k GROUP BY k, Sliding(second, 13)",
	"lag":          "SELECT id, LAG(id, 3)" + keyedOver,
	"sum over":     "SELECT id, SUM(v)" + keyedOver,
	"isfirst":      "SELECT id, ISFIRST(second, 20) OVER (PARTITION BY k) AS x" + keyedFrom,
	"deduplicate":  "SELECT id" + keyedFrom,
	"join":         "SELECT a.id, b.id AS other" + keyedFrom + "JOIN a b TIMESTAMP BY ts ON a.k = b.k AND DATEDIFF(second, a, b) BETWEEN 0 AND 6",
	"own join":     "SELECT a.id, b.id AS other" + keyedFrom + "OVER k JOIN a b TIMESTAMP BY ts OVER k ON a.k = b.k AND DATEDIFF(second, a, b) BETWEEN 0 AND 6",
	"text pattern": "SELECT n, m" + keyedFrom + "MATCH_RECOGNIZE (LIMIT DURATION(second, 30) PARTITION BY text MEASURES First(p.id) AS n, Last(q.id) AS m AFTER MATCH SKIP TO NEXT ROW PATTERN (p q{4}) DEFINE q AS q.id > 0) AS x",
	"text anomaly": "SELECT id, AnomalyDetection_SpikeAndDip(id % 5, 95, 15, 'spikes') OVER (PARTITION BY text LIMIT DURATION(minute, 5)) AS x" + keyedFrom,
}

// keyedEvents gives two events a second for a minute, out of order by up to a second. Spell picks the JSON for a whole number.
func keyedEvents(spell func(n int) string) (events []record.Message) {
	random := rand.New(rand.NewPCG(7, 7))
	for id := range 120 {
		k, second := 7+random.IntN(3), id/2-random.IntN(2)
		events = append(events, record.Message{Offset: int64(id), Stamp: at(id / 2), Payload: fmt.Appendf(nil,
			`{"id":%d,"k":%s,"text":"%d","v":%s,"ts":%q}`, id, spell(k), k, spell(random.IntN(9)), at(second))})
	}
	return events
}

func mixedSpelling(seed uint64) func(int) string {
	random := rand.New(rand.NewPCG(seed, 1))
	return func(n int) string { return fmt.Sprintf([]string{`%d`, `"%d"`, `"%d"`, `%d.0`}[random.IntN(4)], n) }
}

func keyedDriver(t *testing.T, name string) *driver {
	options := plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a"}}}
	if name == "deduplicate" {
		options.Inputs[0].DeduplicateBy, options.Inputs[0].DeduplicateWithin = []string{"k", "v"}, value.Hour
	}
	d := newDriver(t, keyedQueries[name], options, func(c *Config) { c.Rules = Rules{OutOfOrder: 2 * value.Second, LateArrival: value.Never} })
	d.engine.Open(first, false)
	return d
}

// rowsAfter ends the input, and gives the rows later than a time, with numbers spelled plainly.
func (d *driver) rowsAfter(after value.Time) (rows []string) {
	d.finish()
	if len(d.letters) > 0 {
		d.t.Fatal(d.letters[0].Detail)
	}
	for _, r := range d.results[d.config.Plan.Outputs[0].Alias] {
		if r.order.Time > after {
			row := r.order.Time.Append(nil)
			for _, v := range r.row {
				row = value.AppendKey(append(row, ' '), v)
			}
			rows = append(rows, string(row))
		}
	}
	return slices.Sorted(slices.Values(rows))
}

type storedKeys struct {
	State []byte
	Given int // rows before it
}

func TestStoredKeysThatHaveBecomeEqualAreMerged(t *testing.T) {
	events, stored := keyedEvents(mixedSpelling(0)), map[string]storedKeys{}
	if encoded, err := os.ReadFile(storedKeysPath); err != nil || json.Unmarshal(encoded, &stored) != nil {
		t.Fatal("not read", err)
	}
	for name := range keyedQueries {
		t.Run(name, func(t *testing.T) {
			unbroken, upgraded := keyedDriver(t, name), keyedDriver(t, name)
			unbroken.feed(first, events...)
			upgraded.results[upgraded.config.Plan.Outputs[0].Alias] = make([]result, stored[name].Given)
			upgraded.engine = New(upgraded.config)
			if err := upgraded.engine.LoadInline(stored[name].State, migrate.Order(upgraded.config.Plan)); err != nil {
				t.Fatal(err)
			}
			for _, event := range events[60:] {
				upgraded.restart()
				upgraded.feed(first, event)
			}
			// The first release had given the rows up to its watermark.
			if want, got := unbroken.rowsAfter(at(27)), upgraded.rowsAfter(at(27)); len(want) == 0 || !slices.Equal(got, want) {
				t.Errorf("got %q\nwant %q", got, want)
			}
		})
	}
}
