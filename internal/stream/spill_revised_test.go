package stream

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func TestProvisionalAndRevisedWindowsStayNearTheirBudget(t *testing.T) {
	const events, keys, limit = 16_000, 12_000, 400 << 10
	const totals = "SELECT System.Timestamp() AS t, k, 0 AS n, COUNT(*) AS c, AVG(v) AS mean FROM a TIMESTAMP BY ts GROUP BY k, "
	for _, test := range []struct {
		window string
		within value.Time
		id     []string
	}{
		{"Tumbling(s, 25) HAVING COUNT(*) < 3", 0, rowID},
		{"Hopping(s, 40, 20)", 0, rowID},
		{"SessionWindow(s, 20, 600) OVER (PARTITION BY k)", 0, rowID},
		{"Tumbling(s, 25)", 5 * value.Minute, nil},
		{"Hopping(s, 40, 20)", 5 * value.Minute, rowID},
		{"SessionWindow(s, 10, 600) OVER (PARTITION BY k)", value.Hour, nil},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			var sizes [2]int
			var documents [2][]string
			for run, disk := range []Spill{nil, newFakeDisk(limit)} {
				options := plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a"}}, ReviseWithin: test.within}
				d := newDriver(t, totals+test.window, options, func(c *Config) {
					c.Rules = Rules{OutOfOrder: value.Second, LateArrival: value.Never, Revise: test.within > 0, ReviseWithin: test.within}
					c.Spill, c.Outputs[0] = disk, OutputOptions{ProvisionalID: test.id, RowID: rowID}
				})
				d.engine.Open(first, false)
				for from := 0; from < events; from += events / 4 {
					feedKeys(d, from, from+events/4, keys)
					if d.engine.EmitProvisional(); from == events/2 {
						sizes[run] = largestState(d)
						d.restart()
					}
				}
				if test.within > 0 {
					var late []record.Message
					for n := range 3000 { // more than one batch of keys
						e := oracle.Event{K: fmt.Sprint("key", n), Own: oracle.Origin + 2*value.Second}
						late = append(late, record.Message{Offset: int64(events + n), Stamp: record.NoStamp, Payload: e.JSON()})
					}
					d.feed(first, late...)
					d.engine.EmitProvisional()
				}
				documents[run] = d.documents(len(rowID))
				d.finish()
				documents[run] = append(documents[run], d.documents(len(rowID))...)
			}
			if sizes[1] > sizes[0]/2 || len(documents[0]) < keys/2 || !slices.Equal(documents[0], documents[1]) {
				t.Errorf("%d of %d bytes in memory; %d documents for %d", sizes[1], sizes[0], len(documents[1]), len(documents[0]))
			}
		})
	}
}

// A correction's version is part of its stamp, and a replay may have another budget.
func TestCorrectionsAreTheSameUnderAnyBudget(t *testing.T) {
	spilled := 0
	for seed := range *seeds / 8 {
		var runs [2][]string
		var x *trial
		for i := range runs {
			x = newRevisingTrial(t, seed, 0, OutputOptions{Ordered: seed%3 == 0})
			disk, given := newFakeDisk([]int{math.MaxInt, 0}[i]), 0
			x.config.Spill = disk
			x.restart()
			note := func() {
				writes := x.writes()[given:]
				if given += len(writes); !x.config.Outputs[0].Ordered {
					slices.Sort(writes)
				}
				runs[i] = append(append(runs[i], writes...), fmt.Sprint(x.letters))
			}
			x.play(x.rng, note)
			x.finish()
			note()
			if i == 0 && disk.written > 0 {
				t.Fatalf("seed %d: state that fits went to disk", seed)
			}
			spilled += min(disk.written, 1)
		}
		if !slices.Equal(runs[0], runs[1]) {
			t.Fatalf("seed %d: %s\n%s", seed, x, oracle.Difference(slices.Sorted(slices.Values(runs[0])), slices.Sorted(slices.Values(runs[1]))))
		}
	}
	if spilled < *seeds/16 {
		t.Errorf("only %d trials spilled", spilled)
	}
}

// The window's files are partial aggregates without provisional rows, and records with them.
func TestProvisionalRowsAreSwitchedOnAndOffOverSpilledState(t *testing.T) {
	const query = "SELECT System.Timestamp() AS t, k, 0 AS n, COUNT(*) AS c FROM a TIMESTAMP BY ts GROUP BY k, Hopping(s, 4, 2) HAVING COUNT(*) < 3"
	var documents [2][]string
	for run, disk := range []Spill{nil, newFakeDisk(20 << 10)} {
		d := start(t, query, Rules{OutOfOrder: value.Second, LateArrival: value.Never}, first)
		d.config.Spill, d.config.Outputs[0].Ordered = disk, false
		for turn, id := range [][]string{nil, rowID, nil, rowID} {
			d.config.Outputs[0].ProvisionalID = id
			d.restart()
			feedKeys(d, turn*1000, (turn+1)*1000, 800)
			if d.engine.EmitProvisional(); disk != nil && d.engine.SpilledBytes() == 0 {
				t.Fatal("nothing is on disk")
			}
		}
		d.finish()
		documents[run] = d.documents(len(rowID))
	}
	if difference := oracle.Difference(documents[0], documents[1]); difference != "" || len(documents[0]) < 1000 {
		t.Errorf("%d documents: %s", len(documents[0]), difference)
	}
}
