package stream

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

var seeds = flag.Int("seeds", 680, "how many seeds to compare with the oracle")

// trial is one random scenario, log and set of tolerances.
type trial struct {
	*driver
	rng        *rand.Rand
	scenario   oracle.Scenario
	rules      oracle.Rules
	log        []*oracle.Event
	partitions []record.InputPartition
}

func newTrial(t *testing.T, seed int, options OutputOptions) *trial {
	rng := rand.New(rand.NewPCG(uint64(seed), 1))
	return trialOf(t, seed, rng, oracle.Random(rng, seed), options)
}

func trialOf(t *testing.T, seed int, rng *rand.Rand, scenario oracle.Scenario, options OutputOptions) *trial {
	x := &trial{rng: rng, scenario: scenario, rules: oracle.RandomRules(rng)}
	partitions := 1 + rng.IntN(3)
	x.log = oracle.RandomLog(rng, 20+rng.IntN(100), x.scenario.Inputs, partitions, false)
	for _, e := range x.log {
		if x.rules.Late != value.Never && rng.IntN(15) == 0 {
			e.Quiet = []value.Time{e.Arrival + value.Time(rng.IntN(4))*value.Second}
		}
	}
	if !x.scenario.Provisional {
		options.ProvisionalID = nil
	}
	x.driver = newDriver(t, x.scenario.Query, x.scenario.Options(), func(c *Config) {
		c.Rules, c.Outputs[0] = Rules{OutOfOrder: x.rules.OutOfOrder, LateArrival: x.rules.Late, Drop: x.rules.Drop}, options
		c.Spill = spillFor(seed)
	})
	x.setReferences(map[string][]value.Value{"r": oracle.Colours})
	for code := range x.scenario.Inputs * partitions {
		x.partitions = append(x.partitions, record.InputPartition{Input: code / partitions, Partition: int32(code % partitions)})
		x.engine.Open(x.partitions[code], false)
	}
	return x
}

func (x *trial) String() string { return fmt.Sprintf("%s\n%+v", x.scenario.Query, x.rules) }

// play feeds the partitions in random turns and batches, restarting from a checkpoint now and then.
func (x *trial) play(schedule *rand.Rand, between func()) {
	unread := map[record.InputPartition][]*oracle.Event{}
	for _, e := range x.log {
		unread[e.Partition] = append(unread[e.Partition], e)
	}
	largest, restarts := 1+schedule.IntN(12), schedule.IntN(4)
	for left := len(x.log); left > 0; {
		partition := x.partitions[schedule.IntN(len(x.partitions))]
		var messages []record.Message
		for size := 1 + schedule.IntN(largest); len(unread[partition]) > 0 && len(messages) < size; left-- {
			e := unread[partition][0]
			if e.Quiet != nil {
				x.feed(partition, messages...)
				x.engine.Quiet(partition, e.Quiet[0])
				x.engine.Advance()
				messages = nil
			}
			messages = append(messages, record.Message{Offset: e.Offset, Stamp: e.Arrival, BrokerStamped: x.rules.BrokerStamped, Payload: e.JSON()})
			unread[partition] = unread[partition][1:]
		}
		x.feed(partition, messages...)
		between()
		if schedule.IntN(3) < restarts {
			x.restart()
		}
	}
}

func (x *trial) rows() (rows []string) {
	for _, r := range x.results["output"] {
		rows = append(rows, oracle.Format(r.row))
	}
	return rows
}

func TestEveryOperatorAgreesWithItsOracle(t *testing.T) {
	total := 0
	for seed := range *seeds {
		x := newTrial(t, seed, OutputOptions{Ordered: seed%2 == 0})
		x.play(x.rng, func() {})
		x.flush()
		// Whatever the watermark has passed is out already, and not only at the end.
		watermark, early := x.engine.Watermark(), x.rows()
		for _, row := range x.scenario.Expect(x.log, x.rules, watermark) {
			if !slices.Contains(early, row) {
				t.Fatalf("seed %d: %s\nat watermark %s this row is still held: %s", seed, x, watermark, row)
			}
		}
		x.finish()
		want := x.scenario.Expect(x.log, x.rules, value.Never)
		if difference := oracle.Difference(want, slices.Sorted(slices.Values(x.rows()))); difference != "" {
			t.Fatalf("seed %d: %s\n%s", seed, x, difference)
		}
		orders := map[record.RowOrder]bool{}
		for _, r := range x.results["output"] {
			orders[r.order] = true
		}
		if len(orders) != len(want) {
			t.Fatalf("seed %d: %s\n%d rows share %d orders", seed, x, len(want), len(orders))
		}
		total += len(want)
	}
	if total < *seeds*10 {
		t.Fatalf("only %d rows were compared", total)
	}
}

func TestOrderedOutputDoesNotDependOnBatching(t *testing.T) {
	for seed := range *seeds / 4 {
		var runs [2][]string
		var x *trial
		for i := range runs {
			x = newTrial(t, seed, OutputOptions{Ordered: true})
			x.play(rand.New(rand.NewPCG(uint64(seed), uint64(i))), func() {})
			x.finish()
			runs[i] = x.rows()
		}
		// Substreams are in order only among themselves; the journal repeats how they took turns.
		if !x.scenario.PerKey && !slices.Equal(runs[0], runs[1]) {
			t.Fatalf("seed %d: %s\ntwo schedules gave two orders", seed, x)
		}
	}
}

func TestProvisionalRowsShowOpenWindowsAndLeaveOnlyFinalOnes(t *testing.T) {
	provisional := 0
	for seed := range *seeds {
		x := newTrial(t, seed, OutputOptions{ProvisionalID: []string{"k", "t"}})
		if !x.scenario.Provisional {
			continue
		}
		documents := func() []string {
			x.flush()
			byID := map[string]result{}
			for _, r := range x.results["output"] {
				id := oracle.Format(r.row[:2])
				if old, found := byID[id]; found && old.version.Finality > record.Provisional {
					t.Fatalf("seed %d: %s\na final document was touched again: %s", seed, x, id)
				}
				if byID[id] = r; r.version.Finality == record.Retracted {
					delete(byID, id)
				}
			}
			var rows []string
			for r := range maps.Values(byID) {
				rows = append(rows, oracle.Format(r.row))
			}
			return slices.Sorted(slices.Values(rows))
		}
		x.play(x.rng, func() {
			if x.rng.IntN(3) == 0 {
				x.engine.EmitProvisional()
			}
		})
		// With every event in, the running values are the final ones.
		x.engine.EmitProvisional()
		want := x.scenario.Expect(x.log, x.rules, value.Never)
		if difference := oracle.Difference(want, documents()); difference != "" {
			t.Fatalf("seed %d: %s\nbefore the end: %s", seed, x, difference)
		}
		x.finish()
		if difference := oracle.Difference(want, documents()); difference != "" {
			t.Fatalf("seed %d: %s\nafter the end: %s", seed, x, difference)
		}
		provisional += len(x.results["output"]) - len(want)
	}
	if provisional == 0 {
		t.Fatal("no provisional row was given")
	}
}

func TestStateIsFreedOnceTheWatermarkHasPassed(t *testing.T) {
	for seed := range *seeds / 4 {
		x := newTrial(t, seed, OutputOptions{Ordered: true})
		if x.rules.Late == value.Never || x.scenario.DeduplicateWithin == value.Never {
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
	}
}
