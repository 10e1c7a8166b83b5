package stream

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// calendarSeeds pairs each of the oracle's clock changes with each of its sizes and hops.
const calendarSeeds = 15 * 11

func newCalendarTrial(t *testing.T, seed, repartition int, adjust func(*Config)) *trial {
	x := &trial{rng: rand.New(rand.NewPCG(uint64(seed), 2)), rules: oracle.Rules{OutOfOrder: 2 * value.Hour, Late: value.Never}}
	x.scenario, x.log = oracle.Calendar(x.rng, seed, 2)
	options := x.scenario.Options()
	options.Repartition = repartition
	x.driver = newDriver(t, x.scenario.Query, options, func(c *Config) {
		c.Rules = Rules{OutOfOrder: x.rules.OutOfOrder, LateArrival: value.Never}
		adjust(c)
	})
	x.partitions = []record.InputPartition{{}, {Partition: 1}}
	return x
}

func (x *trial) compare(seed int, before value.Time, got []string) {
	x.t.Helper()
	want := x.scenario.Expect(x.log, x.rules, before)
	if difference := oracle.Difference(want, slices.Compact(slices.Sorted(slices.Values(got)))); difference != "" {
		x.t.Fatalf("seed %d in %s: %s\n%s", seed, x.scenario.TimeZone, x, difference)
	}
}

func TestCalendarWindowsFollowTheTimeZoneDatabase(t *testing.T) {
	total := 0
	for seed := range calendarSeeds {
		x := newCalendarTrial(t, seed, 0, func(c *Config) { c.Outputs[0].ProvisionalID = []string{"k", "t"} })
		for _, partition := range x.partitions {
			x.engine.Open(partition, false)
		}
		x.play(x.rng, func() {})
		x.flush()
		x.compare(seed, x.engine.Watermark(), x.rows())
		closed := len(x.rows())
		x.restart() // so that every group counts as changed
		x.engine.EmitProvisional()
		x.flush()
		x.compare(seed, value.Never, x.rows())
		x.results["output"] = x.results["output"][:closed]
		x.finish()
		x.compare(seed, value.Never, x.rows())
		total += len(x.rows())
	}
	if total < 10*calendarSeeds {
		t.Fatalf("only %d rows were compared", total)
	}
}

func TestCalendarWindowsCrossTheShuffleAsPartialAggregates(t *testing.T) {
	for seed := 0; seed < calendarSeeds; seed += 4 {
		var fragments []record.Message
		side := func(role Role) *trial {
			return newCalendarTrial(t, seed, 2, func(c *Config) {
				c.Role, c.Plan.Receivers = role, 1
				c.Link.Send = func(_ int, fragment []byte) {
					fragments = append(fragments, record.Message{Payload: slices.Clone(fragment)})
				}
			})
		}
		sender, receiver := side(Sender), side(Receiver)
		sender.engine.Open(first, false)
		for _, e := range sender.log {
			e.Partition = first
			sender.feed(first, record.Message{Offset: e.Offset, Stamp: e.Arrival, Payload: e.JSON()})
			if e.Offset%5 == 4 {
				sender.engine.Post(e.Offset + 1)
			}
		}
		if err := receiver.engine.Receive(fragments); err != nil {
			t.Fatal(err)
		}
		receiver.engine.Advance()
		receiver.flush()
		if watermark := receiver.engine.Watermark(); watermark < sender.log[len(sender.log)-1].Own-3*value.Hour {
			t.Fatalf("seed %d: the receiver has only reached %s", seed, watermark)
		}
		sender.compare(seed, receiver.engine.Watermark(), receiver.rows())
	}
}

func countingIn(t *testing.T, window, zone string) *driver {
	options := plan.Options{Broker: true, TimeZone: zone, Inputs: []plan.InputOptions{{Name: "a"}}}
	return newDriver(t, "SELECT COUNT(*) AS n FROM a GROUP BY "+window, options, func(*Config) {})
}

func TestOnlyCalendarWindowsThatStartBeforeATrimmedLogCarryTheMark(t *testing.T) {
	for _, c := range []struct{ window, events, want string }{
		{"Tumbling(month, 1)", "2025-01-31T22:30:00Z 2025-02-10T00:00:00Z", "true null"}, // February is short
		{"Tumbling(day, 1)", "2025-03-29T22:30:00Z 2025-03-30T12:00:00Z", "true null"},   // a day of 23 hours
		{"Tumbling(day, 1)", "2025-10-25T22:30:00Z 2025-10-27T12:00:00Z", "true null"},   // one of 25, whose start is gone
	} {
		d := countingIn(t, c.window, "Europe/Berlin")
		d.engine.Open(first, true)
		for i, text := range strings.Fields(c.events + " 2026-01-01T00:00:00Z") {
			stamp, _ := value.ParseTime(text)
			d.feed(first, record.Message{Offset: int64(50 + i), Stamp: stamp, Payload: []byte("{}")})
		}
		d.flush()
		var marks []string
		for _, r := range d.results["output"] {
			marks = append(marks, fmt.Sprint(value.Record(r.fields).At("_incomplete")))
		}
		if got := strings.Join(marks, " "); got != c.want {
			t.Errorf("%s from %s: _incomplete is %s, want %s", c.window, c.events, got, c.want)
		}
	}
}

func TestTimeZoneChangesTheStateAndLookbackOfCalendarWindowsOnly(t *testing.T) {
	for window, want := range map[string]value.Time{
		"Tumbling(day, 1)": 25 * value.Hour, "Hopping(month, 2, 1)": 62*value.Day + value.Hour, "Tumbling(hour, 24)": value.Day, "Sliding(day, 30)": 30 * value.Day,
	} {
		local, utc := countingIn(t, window, "Europe/Berlin").config.Plan, countingIn(t, window, "").config.Plan
		fits := slices.EqualFunc(local.Fingerprint(), utc.Fingerprint(), plan.Element.Fits)
		if local.Lookback != want || fits != (utc.Lookback == want) {
			t.Errorf("%s looks back %s, and fits its state in UTC: %t", window, local.Lookback.Duration(), fits)
		}
	}
}
