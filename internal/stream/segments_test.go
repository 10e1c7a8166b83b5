package stream

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

func TestStateCutIntoKeyGroupsGivesTheSameRows(t *testing.T) {
	defer func(usual int) { state.SegmentBytes = usual }(state.SegmentBytes)
	state.SegmentBytes = 300
	most := 0
	for seed := range *seeds / 3 {
		x := newTrial(t, seed, OutputOptions{Ordered: seed%2 == 0})
		x.play(x.rng, func() {
			if x.rng.IntN(4) == 0 {
				most = max(most, len(x.save()))
			}
		})
		x.finish()
		if difference := oracle.Difference(x.scenario.Expect(x.log, x.rules, value.Never), slices.Sorted(slices.Values(x.rows()))); difference != "" {
			t.Fatalf("seed %d: %s\n%s", seed, x, difference)
		}
	}
	if most < 16 {
		t.Errorf("no state had over %d segments", most)
	}
}

func TestStateGoesByIdentityAndNotByPosition(t *testing.T) {
	const (
		counts = " SELECT COUNT(*) AS n, SUM(v) AS s INTO counts FROM a TIMESTAMP BY ts GROUP BY Tumbling(s, 10)"
		lags   = " SELECT id, v, w, x, LAG(v) OVER (LIMIT DURATION(s, 10)) AS before INTO lags FROM a TIMESTAMP BY ts"
		extra  = " SELECT aaa INTO extra FROM a TIMESTAMP BY ts"
	)
	rules := Rules{OutOfOrder: 5 * value.Second, LateArrival: value.Never}
	message := func(n int) record.Message {
		m := event(int64(n), n)
		m.Payload = fmt.Appendf(m.Payload[:len(m.Payload)-1], `,"v":%d,"w":"w%d","x":"x","aaa":"a"}`, 10*n, n)
		return m
	}
	run := func(before, after string) *driver {
		d := start(t, before, rules, first)
		d.feed(first, message(1), message(2))
		next := start(t, after, rules)
		next.results = d.results
		next.load(d.save())
		next.restart()
		next.feed(first, message(3))
		next.finish()
		return next
	}
	rowsOf := func(d *driver) (rows []string) {
		for _, r := range slices.Concat(d.results["counts"], d.results["lags"]) {
			rows = append(rows, value.Record(r.fields).String())
		}
		return rows
	}
	want := rowsOf(run(counts+lags, counts+lags))
	// The input gains or loses a field, which moves every column of the rows that wait for LAG.
	for _, edit := range [][2]string{{counts + lags, extra + lags + counts}, {extra + counts + lags, lags + counts}} {
		if got := rowsOf(run(edit[0], edit[1])); len(want) != 4 || !slices.Equal(got, want) {
			t.Errorf("%s\nto %s\ngave %q, want %q", edit[0], edit[1], got, want)
		}
	}

	// Rows that were stored without a field must not pass for having had it, a restart later.
	d, widened := start(t, lags, rules, first), start(t, lags+extra, rules)
	d.feed(first, message(1))
	widened.load(d.save())
	if err := start(t, " SELECT aaa,"+lags[len(" SELECT"):], rules).engine.Load(widened.save()); !errors.Is(err, ErrNoState) {
		t.Errorf("a column that was never stored: %v", err)
	}
}
