package stream

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

const counting = "SELECT System.Timestamp() AS t, COUNT(*) AS n INTO counts FROM a TIMESTAMP BY ts GROUP BY Tumbling(second, 10)"

var first, second = record.InputPartition{}, record.InputPartition{Partition: 1}

func at(seconds int) value.Time { return oracle.Origin + value.Time(seconds)*value.Second }

// event is stamped by its producer at the time that it claims.
func event(offset int64, seconds int) record.Message {
	return record.Message{Offset: offset, Stamp: at(seconds), Payload: fmt.Appendf(nil, `{"id":%d,"ts":%q}`, offset, at(seconds))}
}

func start(t *testing.T, query string, rules Rules, partitions ...record.InputPartition) *driver {
	d := newDriver(t, query, plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a"}}}, func(c *Config) {
		c.Rules = rules
		for i := range c.Outputs {
			c.Outputs[i].Ordered = true
		}
	})
	for _, partition := range partitions {
		d.engine.Open(partition, false)
	}
	return d
}

// expect compares an output's rows so far, each written as its time in seconds, its last column and how final it is.
func (d *driver) expect(output string, want ...string) {
	d.t.Helper()
	d.flush()
	var got []string
	for _, r := range d.results[output] {
		row := fmt.Sprintf("%d:%s", (r.order.Time-oracle.Origin)/value.Second, r.row[len(r.row)-1])
		if r.version.Finality == record.Incomplete {
			row += fmt.Sprintf(" as of %d", (r.version.AsOf-oracle.Origin)/value.Second)
		}
		got = append(got, row)
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("%s has %q, want %q", output, got, want)
	}
}

func TestPartitionThatWasNeverHeardFromHoldsTimeUntilItIsQuiet(t *testing.T) {
	d := start(t, counting, Rules{LateArrival: 5 * value.Second}, first, second)
	d.feed(first, event(0, 1), event(1, 30))
	d.expect("counts")
	d.engine.Quiet(second, at(16))
	d.engine.Advance()
	d.expect("counts")
	d.engine.Quiet(second, at(17))
	d.engine.Advance()
	d.expect("counts", "10:1")
}

func TestStampFromTheFutureMovesNothing(t *testing.T) {
	d := start(t, counting, Rules{LateArrival: value.Minute}, first)
	d.now = at(5)
	d.feed(first, event(0, 1), event(1, 306), event(2, 2))
	d.finish()
	d.expect("counts", "10:2 as of 2")
	if len(d.letters) != 1 || d.letters[0].Reason != record.Early || d.letters[0].Offset != 1 {
		t.Errorf("dead letters: %+v", d.letters)
	}
}

func TestArrivalTimeNeverFallsAndAMissingStampTakesTheOneBefore(t *testing.T) {
	d := start(t, "SELECT id INTO ids FROM a", Rules{}, first)
	unstamped := event(2, 0)
	unstamped.Stamp = record.NoStamp
	d.feed(first, event(0, 7), event(1, 3), unstamped)
	d.engine.Quiet(first, at(21))
	d.feed(first, event(3, 9))
	d.expect("ids", "7:0", "7:1", "7:2", "20:3")
	if behind := d.engine.Stats().Inputs[0].BehindQuiet; behind != 1 {
		t.Errorf("%d events counted as behind a quiet advance", behind)
	}
}

func TestRowsAreIncompleteAtTheEndOfInputAndAtTheStartOfATrimmedLog(t *testing.T) {
	d := start(t, counting, Rules{LateArrival: value.Never})
	d.engine.Open(first, true)
	d.feed(first, event(50, 4), event(51, 15), event(52, 25))
	d.finish()
	d.expect("counts", "10:1 as of 10", "20:1", "30:1 as of 25")
}

func TestKeyWithItsOwnClockDoesNotWaitForTheLateTolerance(t *testing.T) {
	d := start(t, "SELECT COUNT(*) AS n INTO counts FROM a TIMESTAMP BY ts OVER id % 2 GROUP BY id % 2, Tumbling(second, 10)", Rules{LateArrival: value.Hour}, first)
	d.feed(first, event(0, 1), event(1, 1), event(2, 11), event(3, 2))
	d.expect("counts", "10:1")
	d.engine.Quiet(first, at(3612))
	d.engine.Advance()
	d.expect("counts", "10:1", "10:2")
}

func TestRowsWaitingForOrderSurviveAnEditedSelectList(t *testing.T) {
	rules := Rules{OutOfOrder: 5 * value.Second, LateArrival: value.Never}
	before := start(t, "SELECT id, ts INTO ids FROM a TIMESTAMP BY ts", rules, first)
	before.feed(first, event(0, 1))
	after := start(t, "SELECT id * 10 AS tens INTO ids FROM a TIMESTAMP BY ts", rules)
	after.load(before.save())
	after.feed(first, event(1, 2))
	after.restart()
	after.finish()
	if rows := after.results["ids"]; len(rows) != 2 || rows[0].fields[1].Name != "ts" || value.Record(rows[1].fields).String() != `{"tens":10}` {
		t.Errorf("rows: %+v", rows)
	}
}

func TestOutputThatComesBackGoesOnFromItsPosition(t *testing.T) {
	const both = "SELECT id INTO kept FROM a SELECT id INTO flaky FROM a"
	d := start(t, both, Rules{}, first)
	d.feed(first, event(0, 1), event(1, 2))
	without := start(t, "SELECT id INTO kept FROM a", Rules{})
	without.load(d.save())
	// The driver fails unless each output's next position is its number of rows so far.
	d.load(without.save())
	d.feed(first, event(2, 3))
	d.expect("flaky", "1:0", "2:1", "3:2")
}

func TestCutShortStateIsRefused(t *testing.T) {
	for seed := range len(oracle.Makers) {
		x := newTrial(t, seed, OutputOptions{Ordered: true})
		x.play(x.rng, func() {})
		segments := x.save()
		for i, whole := range segments {
			for size := 0; size < len(whole.Bytes); size += 1 + len(whole.Bytes)/50 {
				cut := slices.Clone(segments)
				if cut[i].Bytes = whole.Bytes[:size]; New(x.config).Load(cut) == nil {
					t.Fatalf("%s: %d of the %d bytes of segment %d were accepted", x.scenario.Name, size, len(whole.Bytes), i)
				}
			}
		}
	}
}

func TestReceiverAssemblesLargeShuffleBatchesSkipsRepeatsAndStopsAtAGap(t *testing.T) {
	const query = "SELECT COUNT(DISTINCT REPLICATE(CAST(id AS nvarchar(max)), 600000)) AS n INTO counts FROM a TIMESTAMP BY ts GROUP BY id / 100, Tumbling(second, 10)"
	var fragments []record.Message
	side := func(role Role) *driver {
		options := plan.Options{Broker: true, Repartition: 2, Inputs: []plan.InputOptions{{Name: "a"}}}
		d := newDriver(t, query, options, func(c *Config) {
			c.Role, c.Rules.LateArrival = role, value.Never
			c.Link.Send = func(_ int, fragment []byte) { fragments = append(fragments, record.Message{Payload: fragment}) }
		})
		d.config.Plan.Receivers = 1
		d.engine = New(d.config)
		d.engine.Open(first, false)
		return d
	}
	sender := side(Sender)
	sender.feed(first, event(0, 1), event(1, 2), event(2, 3), event(3, 4))
	sender.engine.Post(4)
	pieces := len(fragments)
	sender.feed(first, event(4, 11))
	sender.engine.Post(5)
	if pieces < 3 {
		t.Fatalf("the shuffle batch has only %d pieces", pieces)
	}
	receiver := side(Receiver)
	for _, fragment := range slices.Concat(fragments[:2], fragments[:pieces], fragments) {
		if err := receiver.engine.Receive([]record.Message{fragment}); err != nil {
			t.Fatal(err)
		}
		receiver.engine.Advance()
		receiver.restart()
	}
	receiver.expect("counts", "10:4")
	if err := side(Receiver).engine.Receive(fragments[pieces:]); err == nil || !strings.Contains(err.Error(), "offsets 0 to 3") {
		t.Errorf("a gap gave %v", err)
	}
}

func TestHistogramCountsEachSpanUnderTheFirstToleranceThatCoversIt(t *testing.T) {
	for i, tolerance := range Tolerances {
		var h, want Histogram
		h.observe(tolerance - 1)
		h.observe(tolerance)
		h.observe(tolerance + 1)
		if want[i], want[i+1] = 2, 1; h != want {
			t.Errorf("around %s: %v", tolerance.Duration(), h)
		}
	}
}

func TestWindowOverWindowsThatIncludeTheirStartTakesThemWhole(t *testing.T) {
	const query = "WITH tens AS (SELECT COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY Tumbling(second, 10)) " +
		"SELECT SUM(n) AS n INTO counts FROM tens GROUP BY Tumbling(second, 20)"
	d := newDriver(t, query, plan.Options{Broker: true, IncludesStart: true, Inputs: []plan.InputOptions{{Name: "a"}}}, func(*Config) {})
	d.engine.Open(first, false)
	d.feed(first, event(0, 0), event(1, 10), event(2, 19), event(3, 20), event(4, 100))
	d.expect("counts", "20:3", "40:1")
}

func TestEpochTimestampGetsAHintInItsOwnUnit(t *testing.T) {
	for number, span := range map[string]string{
		"1799064353": "second, field", "1799064353.5": "microsecond, field * 1000000", "1799064353123": "millisecond, field",
		"1799064353123456": "microsecond, field", "1799064353123456789": "microsecond, field / 1000",
	} {
		d := start(t, counting, Rules{}, first)
		d.feed(first, record.Message{Stamp: at(0), Payload: []byte(`{"ts":` + number + `}`)})
		d.flush()
		if len(d.letters) != 1 || !strings.Contains(d.letters[0].Detail, "DATEADD("+span+",") {
			t.Errorf("%s gave %+v", number, d.letters)
		}
	}
}
