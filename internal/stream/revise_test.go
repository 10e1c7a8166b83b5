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

var rowID = []string{"t", "k", "n"}

// newRevisingTrial draws a query and its events from the seed, and their delays from the delivery.
func newRevisingTrial(t *testing.T, seed, delivery int, options OutputOptions) *trial {
	rng := rand.New(rand.NewPCG(uint64(seed), 4))
	x := &trial{scenario: oracle.Revisable[seed%len(oracle.Revisable)](rng), rules: oracle.RandomRules(rng)}
	x.rules.Drop, x.rules.ReviseWithin = false, []value.Time{12 * value.Second, 2 * value.Hour, value.Day}[rng.IntN(3)]
	partitions := 1 + rng.IntN(3)
	events := oracle.RandomLog(rng, 20+rng.IntN(80), x.scenario.Inputs, partitions, false)
	x.rng = rand.New(rand.NewPCG(uint64(seed), uint64(10+delivery)))
	x.log = oracle.Delayed(x.rng, events, 5*value.Hour)
	for _, e := range x.log {
		if x.rules.Late != value.Never && x.rng.IntN(15) == 0 {
			e.Quiet = []value.Time{e.Arrival + value.Time(x.rng.IntN(4))*value.Second}
		}
	}
	x.startRevising(t, partitions, options)
	return x
}

func (x *trial) startRevising(t *testing.T, partitions int, options OutputOptions) {
	if options.RowID = rowID; !x.scenario.Provisional {
		options.ProvisionalID = nil
	}
	planning := x.scenario.Options()
	planning.ReviseWithin = x.rules.ReviseWithin
	x.driver = newDriver(t, x.scenario.Query, planning, func(c *Config) {
		c.Rules = Rules{OutOfOrder: x.rules.OutOfOrder, LateArrival: x.rules.Late, Revise: true, ReviseWithin: x.rules.ReviseWithin}
		c.Outputs[0], c.Spill = options, spillFor(x.rng.IntN(100))
	})
	x.setReferences(map[string][]value.Value{"r": oracle.Colours})
	for code := range x.scenario.Inputs * partitions {
		x.partitions = append(x.partitions, record.InputPartition{Input: code / partitions, Partition: int32(code % partitions)})
		x.engine.Open(x.partitions[code], false)
	}
}

// documents applies an output's rows in the order that they were written, as a topic's reader does. Each must also
// outrank the one before it, or Redis would end up with something else.
func (d *driver) documents(idColumns int) (rows []string) {
	d.flush()
	byID := map[string]result{}
	for _, r := range d.results["output"] {
		id := oracle.Format(r.row[:idColumns])
		if old, found := byID[id]; found && !(sink.Stamp{Version: &r.version, Order: &r.order}).Replaces(sink.Stamp{Version: &old.version, Order: &old.order}) {
			d.t.Fatalf("%+v %s does not replace %+v %s", r.version, oracle.Format(r.row), old.version, oracle.Format(old.row))
		}
		byID[id] = r
	}
	for r := range maps.Values(byID) {
		if !r.version.Deletes() {
			rows = append(rows, oracle.Format(r.row))
		}
	}
	slices.Sort(rows)
	return rows
}

func (x *trial) expectDocuments(when string, before value.Time) {
	x.t.Helper()
	got := slices.DeleteFunc(x.documents(len(rowID)), func(row string) bool {
		t, _ := value.ParseTime(strings.Split(row, `"`)[1])
		return t >= before
	})
	if difference := oracle.Difference(x.scenario.Expect(x.log, x.rules, before), got); difference != "" {
		x.t.Fatalf("%s: %s\n%s", when, x, difference)
	}
}

func TestRevisedResultsEndAsTheBatchAnswer(t *testing.T) {
	var rewritten, deleted, setAside int
	for seed := range *seeds / 3 {
		for delivery, options := range []OutputOptions{{}, {Ordered: true}, {ProvisionalID: rowID}} {
			x, name := newRevisingTrial(t, seed, delivery, options), fmt.Sprint("seed ", seed, ", delivery ", delivery)
			x.play(x.rng, func() {
				if options.ProvisionalID != nil && x.rng.IntN(3) == 0 {
					x.engine.EmitProvisional()
				}
			})
			if !options.Ordered { // no correction waits for the watermark
				x.expectDocuments(name+", before the end", x.engine.Watermark())
			}
			if x.config.Outputs[0].ProvisionalID != nil {
				x.engine.EmitProvisional()
				x.expectDocuments(name+", with provisional rows", value.Never)
			}
			x.finish()
			x.expectDocuments(name, value.Never)
			var letters []string
			for _, letter := range x.letters {
				letters = append(letters, string(letter.Payload))
			}
			if difference := oracle.Difference(x.scenario.Dropped(x.log, x.rules), slices.Sorted(slices.Values(letters))); difference != "" {
				t.Fatalf("%s: %s\ndead letters: %s", name, x, difference)
			}
			setAside += len(letters)
			for _, r := range x.results["output"] {
				if r.version.Deleted {
					deleted++
				} else if r.version.Finality == record.Complete && r.version.Revision > 0 {
					rewritten++
				}
			}
		}
	}
	if rewritten < *seeds || deleted < *seeds/4 || setAside < *seeds {
		t.Fatalf("only %d rewrites, %d deletions and %d dead letters", rewritten, deleted, setAside)
	}
}

func TestCalendarWindowsAreRevised(t *testing.T) {
	for seed := range *seeds / 8 {
		x := &trial{rng: rand.New(rand.NewPCG(uint64(seed), 5)), rules: oracle.Rules{Late: value.Minute, BrokerStamped: true, ReviseWithin: 20 * value.Day}}
		x.scenario, x.log = oracle.Calendar(x.rng, 2*seed, 2)
		x.log = oracle.Delayed(x.rng, x.log, 25*value.Day)
		x.startRevising(t, 2, OutputOptions{Ordered: seed%2 == 0})
		x.play(x.rng, func() {})
		x.finish()
		x.expectDocuments(fmt.Sprint("seed ", seed), value.Never)
	}
}

func (d *driver) writes() (writes []string) {
	d.flush()
	for _, r := range d.results["output"] {
		writes = append(writes, fmt.Sprintf("%s %+v", oracle.Format(r.row), r.version))
	}
	return writes
}

func TestCorrectionsToATopicDoNotDependOnBatching(t *testing.T) {
	for seed := range *seeds / 6 {
		var runs [2][]string
		var x *trial
		for i := range runs {
			x = newRevisingTrial(t, seed, 0, OutputOptions{Ordered: true})
			x.play(rand.New(rand.NewPCG(uint64(seed), uint64(i))), func() {})
			for _, partition := range x.partitions {
				x.engine.watermarkOf(partition).watermark = oracle.Origin + value.Day
			}
			x.engine.Advance()
			runs[i] = x.writes()
		}
		if !slices.Equal(runs[0], runs[1]) {
			t.Fatalf("seed %d: %s\ntwo schedules gave two sequences of writes", seed, x)
		}
	}
}

// The journal fixes where Advance falls, but not how the records in between are cut, nor where a checkpoint was taken.
func TestReplayRepeatsPromptCorrections(t *testing.T) {
	for seed := range *seeds / 6 {
		var runs [2][]string
		var x *trial
		for run := range runs {
			x = newRevisingTrial(t, seed, 0, OutputOptions{})
			for i, e := range x.log {
				message := record.Message{Offset: e.Offset, Stamp: e.Arrival, BrokerStamped: x.rules.BrokerStamped, Payload: e.JSON()}
				if x.engine.Feed(e.Partition, x.decode(e.Partition, []record.Message{message}), x.now); i%7 == 0 {
					if x.engine.Advance(); run == 1 {
						x.restart()
					}
				}
			}
			runs[run] = slices.Sorted(slices.Values(x.writes()))
		}
		if difference := oracle.Difference(runs[0], runs[1]); difference != "" {
			t.Fatalf("seed %d: %s\n%s", seed, x, difference)
		}
	}
}

func TestSettledRulesGiveEachFinalRowOnce(t *testing.T) {
	for seed := range *seeds / 6 {
		x := newRevisingTrial(t, seed, 0, OutputOptions{Ordered: true})
		x.reconfigure(x.scenario.Query, x.scenario.Options(), x.config.Rules.Settled())
		x.play(x.rng, func() {})
		x.finish()
		if difference := oracle.Difference(x.scenario.Expect(x.log, x.rules, value.Never), slices.Sorted(slices.Values(x.rows()))); difference != "" {
			t.Fatalf("seed %d: %s\n%s", seed, x, difference)
		}
	}
}

func TestWhatWasKeptForRevisingIsFreed(t *testing.T) {
	for seed := range *seeds / 6 {
		x := newRevisingTrial(t, seed, 0, OutputOptions{Ordered: seed%2 == 0})
		if x.rules.Late == value.Never {
			continue
		}
		empty := state.Size(x.save())
		x.play(x.rng, func() {})
		for _, partition := range x.partitions {
			x.engine.Quiet(partition, oracle.Origin+3*value.Day)
		}
		x.engine.Advance()
		const timesMayGrow = 24
		if size, items := state.Size(x.save()), x.engine.items(); size > empty+timesMayGrow || items > len(x.engine.graph.stateful) {
			t.Fatalf("seed %d: %s\nthe state is %d items in %d bytes, and was %d bytes before any event", seed, x, items, size, empty)
		}
	}
}

// reconfigure restarts the engine from a checkpoint, under other rules.
func (d *driver) reconfigure(query string, options plan.Options, rules Rules) {
	saved := d.save()
	options.ReviseWithin = rules.ReviseWithin
	p, err := plan.Build(query, options)
	if err != nil {
		d.t.Fatal(err)
	}
	d.config.Plan, d.config.Rules = p, rules
	d.load(saved)
}

// Whatever the rules were when a window closed, its result covers exactly the events that were not set aside.
func TestChangingTheRulesOfARunningJobGivesNoWrongResult(t *testing.T) {
	letGo := 0
	for seed := range *seeds / 2 {
		x := newRevisingTrial(t, seed, 0, OutputOptions{})
		if x.scenario.Name == "layered windows" || x.scenario.Name == "several windows" {
			continue // one window may take an event that another sets aside
		}
		x.play(x.rng, func() {
			if x.rng.IntN(6) == 0 {
				rules := Rules{OutOfOrder: x.rules.OutOfOrder, LateArrival: x.rules.Late}
				rules.ReviseWithin = []value.Time{0, 5 * value.Second, value.Day, value.Day}[x.rng.IntN(4)]
				rules.Revise, rules.Drop = rules.ReviseWithin > 0, rules.ReviseWithin == 0
				x.reconfigure(x.scenario.Query, x.scenario.Options(), rules)
			}
		})
		x.finish()
		x.log = slices.DeleteFunc(x.log, func(e *oracle.Event) bool {
			return slices.ContainsFunc(x.letters, func(l record.DeadLetter) bool {
				return l.Partition == e.Partition.Partition && l.Offset == e.Offset && l.Origin == []string{"a", "b"}[e.Partition.Input]
			})
		})
		for _, letter := range x.letters {
			if strings.Contains(letter.Detail, "let go") {
				letGo++
			}
		}
		x.rules.ReviseWithin = 100 * value.Day
		x.expectDocuments(fmt.Sprint("seed ", seed), value.Never)
	}
	if letGo == 0 {
		t.Fatal("no event came for a window that had been let go")
	}
}

func TestALateEventRewritesOnlyItsOwnResults(t *testing.T) {
	const query = "SELECT System.Timestamp() AS t, k, COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY k, "
	for window, want := range map[string]uint64{"Tumbling(second, 10)": 1, "Hopping(second, 30, 10)": 3, "Session(second, 2, 600)": 1} {
		x := &trial{rng: rand.New(rand.NewPCG(1, 1)), rules: oracle.Rules{Late: value.Never, ReviseWithin: value.Hour}}
		x.scenario = oracle.Scenario{Query: query + window, Inputs: 1}
		x.startRevising(t, 1, OutputOptions{})
		send := func(offset, key, second int) {
			e := oracle.Event{K: fmt.Sprint("k", key), Own: oracle.Origin + value.Time(second)*value.Second}
			x.feed(first, record.Message{Offset: int64(offset), Stamp: record.NoStamp, Payload: e.JSON()})
		}
		for i := range 1000 {
			send(i, i%20, i/20*5)
		}
		window := slices.IndexFunc(x.config.Plan.Operators, func(op plan.Operator) bool { _, is := op.(*plan.Window); return is })
		before := x.engine.stats.Operators[window].Rows
		send(1000, 7, 105)
		if got := x.engine.stats.Operators[window].Rows - before; got != 2*want {
			t.Errorf("%s gave %d rows, and should withdraw and replace %d", x.scenario.Query, got, want)
		}
	}
}

func TestCorrectionsPassACutUnlessTheirWindowWasRebuilt(t *testing.T) {
	for _, rebuilt := range []bool{false, true} {
		x := &trial{rng: rand.New(rand.NewPCG(1, 1)), rules: oracle.Rules{Late: value.Never, ReviseWithin: value.Hour}}
		x.scenario = oracle.Scenario{Query: "SELECT System.Timestamp() AS t, k, 0 AS n, COUNT(*) AS c FROM a TIMESTAMP BY ts GROUP BY k, Tumbling(second, 10)", Inputs: 1}
		x.startRevising(t, 1, OutputOptions{})
		cut := Cut{From: oracle.Origin + 25*value.Second}
		send := func(seconds ...value.Time) {
			x.engine.SetCut(0, cut)
			for _, second := range seconds {
				e := oracle.Event{K: "a", Own: oracle.Origin + second*value.Second}
				x.feed(first, record.Message{Offset: int64(second), Stamp: record.NoStamp, Payload: e.JSON()})
			}
		}
		if rebuilt {
			x.config.Rebuild = &Rebuild{Fed: slices.Repeat([]bool{true}, len(x.config.Plan.Operators))}
			x.restart()
		}
		send(15, 25)
		x.config.Rebuild = nil
		x.restart()
		send(16, 45, 26)
		x.flush()
		var counts []int64
		for _, r := range x.results["output"] {
			counts = append(counts, r.row[3].Bigint())
		}
		want, letters := []int64{2, 1, 2}, 0
		if rebuilt { // the window that ended before the cut may lack events, so it is left as the earlier revision wrote it
			want, letters = want[1:], 1
		}
		if !slices.Equal(counts, want) || len(x.letters) != letters {
			t.Errorf("rebuilt %t: wrote counts %v, with %d dead letters", rebuilt, counts, len(x.letters))
		}
	}
}
