package stream

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

func newUpdatingTrial(t *testing.T, seed int, options OutputOptions) *trial {
	rng := rand.New(rand.NewPCG(uint64(seed), 1))
	return trialOf(t, seed, rng, oracle.RandomOf(oracle.UpdatingMakers, rng, seed), options)
}

// upserted applies the writes so far to documents named by their first three columns. Each must replace the one before.
func (x *trial) upserted() (rows []string) {
	x.flush()
	byID := map[string]*result{}
	for _, r := range x.results["output"] {
		id := oracle.Format(r.row[:3])
		old := byID[id]
		if old != nil && !(sink.Stamp{Version: &r.version, Order: &r.order}).Replaces(sink.Stamp{Version: &old.version, Order: &old.order}) {
			x.t.Fatalf("%s\n%s does not replace %s", x, oracle.Format(r.row), oracle.Format(old.row))
		}
		if r.version.Deleted && (old == nil || old.version.Deleted) {
			x.t.Fatalf("%s\n%s is deleted, and is not there", x, id)
		}
		byID[id] = &r
	}
	for r := range maps.Values(byID) {
		if !r.version.Deleted {
			rows = append(rows, oracle.Format(r.row))
		}
	}
	return slices.Sorted(slices.Values(rows))
}

var upsertByFirstColumns = OutputOptions{Ordered: true, RowID: []string{"t", "k", "n"}}

func TestUpdatingQueriesHoldTheBatchAnswerAtEveryWatermark(t *testing.T) {
	deletions := 0
	for seed := range *seeds / 2 {
		x := newUpdatingTrial(t, seed, upsertByFirstColumns)
		compare := func(watermark value.Time) {
			if difference := oracle.Difference(x.scenario.ExpectAt(x.log, x.rules, watermark), x.upserted()); difference != "" {
				t.Fatalf("seed %d: %s\nat %s: %s", seed, x, watermark, difference)
			}
		}
		x.play(x.rng, func() {
			if !x.scenario.PerKey && x.rng.IntN(6) == 0 {
				compare(x.engine.Watermark())
			}
		})
		x.finish()
		compare(value.Never)
		deletions += len(slices.DeleteFunc(x.results["output"], func(r result) bool { return !r.version.Deleted }))
	}
	if deletions < *seeds {
		t.Fatalf("only %d deletions", deletions)
	}
}

func TestUpdatingQueriesGiveOnlyFinalRowsOverFiles(t *testing.T) {
	for seed := range *seeds / 4 {
		x := newUpdatingTrial(t, seed, OutputOptions{Ordered: true, FinalOnly: true})
		x.play(x.rng, func() {})
		x.finish()
		if difference := oracle.Difference(x.scenario.Expect(x.log, x.rules, value.Never), slices.Sorted(slices.Values(x.rows()))); difference != "" {
			t.Fatalf("seed %d: %s\n%s", seed, x, difference)
		}
	}
}

func TestUpdatesAndTheirVersionsDoNotDependOnBatching(t *testing.T) {
	for seed := range *seeds / 4 {
		var runs [2][]string
		var x *trial
		for i := range runs {
			x = newUpdatingTrial(t, seed, upsertByFirstColumns)
			x.play(rand.New(rand.NewPCG(uint64(seed), uint64(i))), func() {})
			x.finish()
			for _, r := range x.results["output"] {
				runs[i] = append(runs[i], fmt.Sprint(oracle.Format(r.row), r.version, r.order))
			}
		}
		if !x.scenario.PerKey && !slices.Equal(runs[0], runs[1]) {
			t.Fatalf("seed %d: %s\ntwo schedules gave two histories", seed, x)
		}
	}
}

// TestUpdatingQueriesTakeLateEvents also joins revised windows with reference data, which has one row for a g of 1.
func TestUpdatingQueriesTakeLateEvents(t *testing.T) {
	makers := slices.Concat(oracle.UpdatingMakers, oracle.Revisable)
	for seed := range *seeds / 3 {
		rng := rand.New(rand.NewPCG(uint64(seed), 5))
		x := &trial{rng: rng, scenario: makers[seed%len(makers)](rng), rules: oracle.RandomRules(rng)}
		if seed%len(makers) >= len(oracle.UpdatingMakers) && strings.HasPrefix(x.scenario.Query, "SELECT") {
			x.scenario.Query = "SELECT s.* FROM (" + x.scenario.Query + ") s JOIN r ON r.g = 1"
		}
		if x.scenario.Retain != 0 { // what is forgotten depends on when an event came
			continue
		}
		x.rules.Drop, x.rules.ReviseWithin = false, []value.Time{12 * value.Second, value.Day}[rng.IntN(2)]
		partitions := 1 + rng.IntN(3)
		x.log = oracle.Delayed(rng, oracle.RandomLog(rng, 20+rng.IntN(80), x.scenario.Inputs, partitions, false), 5*value.Hour)
		x.startRevising(t, partitions, OutputOptions{Ordered: rng.IntN(2) == 0})
		x.play(rng, func() {})
		x.finish()
		x.expectDocuments(fmt.Sprint("seed ", seed), value.Never)
	}
}

func TestRetentionFreesAllState(t *testing.T) {
	for seed := range *seeds / 2 {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		scenario := oracle.RandomOf(oracle.UpdatingMakers, rng, seed)
		scenario.Retain = 5 * value.Second
		x := trialOf(t, seed, rng, scenario, upsertByFirstColumns)
		if x.rules.Late == value.Never || x.config.Spill != nil { // a disk holds deletions until its files are merged
			continue
		}
		empty := state.Size(x.save())
		x.play(x.rng, func() {})
		for _, partition := range x.partitions {
			x.engine.Quiet(partition, oracle.Origin+value.Day)
		}
		x.engine.Advance()
		if size := state.Size(x.save()); size > empty+4 {
			t.Fatalf("seed %d: %s\nthe state is %d bytes, and was %d before any event", seed, x, size, empty)
		}
		// A list would mix with the one that follows it, and would rank rows that no longer count.
		if left := x.upserted(); scenario.Name == "top totals" && len(left) > 0 {
			t.Fatalf("seed %d: %s\nforgotten rows are still ranked: %s", seed, x, left)
		}
	}
}

func TestARetractionJoinsTheReferenceDataThatItsRowDid(t *testing.T) {
	const query = `SELECT s.k, s.total FROM (SELECT k, SUM(v) AS total FROM a TIMESTAMP BY ts GROUP BY k) s JOIN r ON s.k = r.k WHERE s.total > r.most`
	for seed := range 8 {
		d := newDriver(t, query, plan.Options{Inputs: []plan.InputOptions{{Name: "a"}}, References: []string{"r"}}, func(c *Config) {
			c.Rules.LateArrival, c.Outputs[0].RowID, c.Spill = value.Never, []string{"k"}, spillFor(seed)
		})
		allow := func(most int) {
			d.setReferences(map[string][]value.Value{"r": {parse(t, fmt.Appendf(nil, `{"k":"x","most":%d}`, most))}})
		}
		send := func(second, v int, k string) {
			payload := fmt.Appendf(nil, `{"k":%q,"v":%d,"ts":"2026-01-01T00:00:0%dZ"}`, k, v, second)
			d.feed(record.InputPartition{}, record.Message{Offset: int64(second), Stamp: record.NoStamp, Payload: payload})
		}
		d.engine.Open(record.InputPartition{}, false)
		allow(100)
		send(1, 120, "x")
		send(2, 0, "other")
		d.restart()
		allow(200)
		send(3, 10, "x")
		d.finish()
		if got := d.results["output"]; len(got) != 2 || got[0].version.Deleted || !got[1].version.Deleted || oracle.Format(got[1].row) != `["x",120]` {
			t.Fatalf("seed %d: want the total of 120 and then its deletion, got %v", seed, got)
		}
	}
}

func TestWhatAKeyLacksToIdentifyARow(t *testing.T) {
	const (
		totals = "SELECT shop, item, CONCAT(shop, item) AS both, COUNT(*) AS n FROM i GROUP BY shop, item"
		top    = "SELECT * FROM (SELECT shop, item, n, ROW_NUMBER() OVER (PARTITION BY shop ORDER BY n DESC) AS place FROM (" + totals + ")) WHERE place <= "
		window = "SELECT shop, System.Timestamp() AS t, COUNT(*) AS n FROM i GROUP BY shop, Tumbling(s, 1)"
	)
	for _, c := range [][3]string{
		{totals, "shop item", ""}, {totals, "BOTH", ""}, {totals, "shop", "item of the GROUP BY"}, {totals, "n", "shop of the GROUP BY"},
		{top + "3", "shop place", ""}, {top + "3", "shop item", ""}, {top + "1", "shop", ""},
		{top + "3", "shop", "the ROW_NUMBER"}, {top + "3", "place", "shop of the PARTITION BY"}, {top + "3", "item", "shop of the GROUP BY"},
		{window, "shop t", ""}, {window, "shop", "the end of the window"}, {window, "t", "shop of the GROUP BY"},
		{"SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY ts DESC) AS place FROM i) WHERE place = 1", "id", ""},
	} {
		p, err := plan.Build(c[0], plan.Options{Bare: true})
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Outputs[0].Lacks(strings.Fields(c[1])); !strings.HasPrefix(got, c[2]) || (got == "") != (c[2] == "") {
			t.Errorf("%s\nby %s lacks %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

// BenchmarkUpdating is BenchmarkOperators for the operators with no time bound.
func BenchmarkUpdating(b *testing.B) {
	const (
		totals = "SELECT k, COUNT(*) AS n, SUM(v) AS total FROM a TIMESTAMP BY ts GROUP BY k"
		from   = " AS place FROM a TIMESTAMP BY ts) WHERE place "
	)
	for _, bench := range [][3]string{
		{"total", "k", totals},
		{"latest row", "k", "SELECT k, v FROM (SELECT k, v, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC)" + from + "= 1"},
		{"top 3 for each key", "k place", "SELECT k, v, place FROM (SELECT k, v, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC)" + from + "<= 3"},
		{"top 10 totals", "place", "SELECT * FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY total DESC) AS place FROM (" + totals + ")) WHERE place <= 10"},
		{"total of totals", "", "SELECT COUNT(*) AS keys, MAX(total) AS most FROM (" + totals + ") GROUP BY 'all'"},
		{"join", "id", "SELECT a.id, b.v FROM a TIMESTAMP BY ts JOIN b TIMESTAMP BY ts ON a.id % 2000 = b.id % 2000 AND a.k = b.k"},
	} {
		b.Run(bench[0], func(b *testing.B) {
			benchmarkQuery(b, bench[0], bench[2], OutputOptions{RowID: strings.Fields(bench[1])})
		})
	}
}
