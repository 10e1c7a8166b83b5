package stream

import (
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

func TestWhenEmptyAgreesWithItsOracleAndForgetsTheKey(t *testing.T) {
	fallbacks := 0
	for seed := range *seeds / 2 {
		x := &trial{rng: rand.New(rand.NewPCG(uint64(seed), 3)), partitions: []record.InputPartition{{}, {Partition: 1}}}
		x.scenario, x.log = oracle.FallingBack(x.rng), oracle.RandomLog(x.rng, 60, 1, 2, false)
		x.rules = oracle.Rules{OutOfOrder: 2 * value.Second, Late: 5 * value.Second}
		deletes := seed%2 == 1
		if deletes {
			x.scenario.WhenEmpty = "delete"
		}
		if seed%5 == 0 {
			x.scenario.Query, x.scenario.PerKey = strings.Replace(x.scenario.Query, "BY ts", "BY ts OVER k", 1), true
		}
		x.driver = newDriver(t, x.scenario.Query, x.scenario.Options(), func(c *Config) {
			c.Rules, c.Outputs[0].Ordered = Rules{OutOfOrder: x.rules.OutOfOrder, LateArrival: x.rules.Late}, deletes || seed%3 == 0
			c.Spill = spillFor(seed)
		})
		for _, partition := range x.partitions {
			x.engine.Open(partition, false)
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
		if difference := oracle.Difference(x.scenario.Expect(x.log, x.rules, value.Never), slices.Sorted(slices.Values(x.rows()))); difference != "" {
			t.Fatalf("seed %d: %s\n%s", seed, x, difference)
		}
		for _, r := range x.results["output"] {
			isZero := r.row[3].Bigint() == 0
			if r.version.Deleted != (deletes && isZero) || r.version.AsOf != r.row[0].Datetime() {
				t.Fatalf("seed %d: %s\n%s has the version %+v", seed, x, value.Array(r.row), r.version)
			}
			if isZero {
				fallbacks++
			}
		}
	}
	if fallbacks < *seeds {
		t.Fatalf("only %d groups fell back", fallbacks)
	}
}

// Under an id with no time, each key must end with its latest row in the batch answer. Only the time of a row of zeros may differ.
func TestWhenEmptyFollowsLateEventsThatRevise(t *testing.T) {
	afterTime := func(row string) string { return row[strings.Index(row, ",")+1:] }
	corrected := 0
	for seed := range *seeds {
		x := &trial{rng: rand.New(rand.NewPCG(uint64(seed), 6)), partitions: []record.InputPartition{{}, {Partition: 1}}}
		if x.scenario = oracle.FallingBack(x.rng); strings.Contains(x.scenario.Query, "Sliding") {
			continue
		}
		deletes := seed%2 == 1
		if deletes {
			x.scenario.WhenEmpty = "delete"
		}
		x.rules, x.log = oracle.Rules{Late: value.Never, ReviseWithin: value.Hour}, oracle.Delayed(x.rng, oracle.RandomLog(x.rng, 25, 1, 2, false), 15*value.Second)
		options := x.scenario.Options()
		options.ReviseWithin = value.Hour
		x.driver = newDriver(t, x.scenario.Query, options, func(c *Config) {
			c.Rules, c.Outputs[0].RowID = Rules{LateArrival: value.Never, Revise: true, ReviseWithin: value.Hour}, []string{"k"}
		})
		for _, partition := range x.partitions {
			x.engine.Open(partition, false)
		}
		x.play(x.rng, func() {})
		now := max(x.engine.partitions[0].watermark, x.engine.partitions[1].watermark) + 5*value.Tick
		x.engine.partitions[0].watermark, x.engine.partitions[1].watermark = now, now
		x.engine.Advance()
		x.flush()

		stored, want, got := map[string]result{}, map[string]string{}, map[string]string{}
		for _, r := range x.results["output"] {
			old, found := stored[r.row[1].Text()]
			if !found || (sink.Stamp{Version: &r.version, Order: &r.order}).Replaces(sink.Stamp{Version: &old.version, Order: &old.order}) {
				stored[r.row[1].Text()] = r
			}
			if r.version.Revision > uint64(r.order.Time) {
				corrected++
			}
		}
		for key, r := range stored {
			if got[key] = afterTime(oracle.Format(r.row)); r.version.Deleted {
				delete(got, key)
			}
		}
		for _, row := range x.scenario.Expect(x.log, x.rules, now) { // in order of time
			key := strings.Split(row, `"`)[3]
			if want[key] = afterTime(row); deletes && strings.HasSuffix(row, "null]") {
				delete(want, key)
			}
		}
		// A key whose only rows were withdrawn has none in the batch answer, and shows zeros here.
		maps.DeleteFunc(got, func(key, row string) bool { return !deletes && want[key] == "" && strings.HasSuffix(row, "null]") })
		if !maps.Equal(got, want) {
			t.Fatalf("seed %d: %s\n got %v\nwant %v", seed, x, got, want)
		}
	}
	if corrected < *seeds {
		t.Fatalf("only %d rows were corrected", corrected)
	}
}

func zeroing(t *testing.T, query string) *driver {
	options := plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a"}}, WhenEmpty: map[string]plan.WhenEmpty{"COUNTS": plan.WhenEmptyZero}}
	return newDriver(t, query, options, func(c *Config) {
		c.Rules.LateArrival = value.Never
		for i := range c.Outputs {
			c.Outputs[i].Ordered = true
		}
	})
}

func TestWindowThatTheEndOfInputClosedDoesNotFallBack(t *testing.T) {
	d := zeroing(t, counting)
	d.engine.Open(first, false)
	d.feed(first, event(0, 4), event(1, 35))
	d.finish()
	d.expect("counts", "10:1", "20:0", "40:1 as of 35")
}

func TestWhenEmptyLooksBackAHopAndMarksNoMoreRows(t *testing.T) {
	d := zeroing(t, counting)
	d.engine.Open(first, true)
	d.feed(first, event(50, 4), event(51, 15), event(52, 45))
	d.expect("counts", "10:1 as of 10", "20:1", "30:0")
	if lookback := d.config.Plan.Lookback; lookback != 20*value.Second {
		t.Errorf("it looks back %s", lookback.Duration())
	}
}

func TestWhenEmptyFollowsStepsAndLeavesOtherOutputsAlone(t *testing.T) {
	d := zeroing(t, `WITH w AS (SELECT COUNT(*) AS c FROM a TIMESTAMP BY ts GROUP BY Windows(Tumbling(second, 10), Tumbling(second, 25)))
		SELECT c * 10 AS n INTO counts FROM w WHERE c > 1
		SELECT c INTO plain FROM w`)
	d.engine.Open(first, false)
	d.feed(first, event(0, 4), event(1, 5), event(2, 15), event(3, 99))
	d.expect("counts", "10:20", "20:0", "25:30", "50:0")
	d.expect("plain", "10:2", "20:1", "25:3")
}
