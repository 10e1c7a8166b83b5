package stream

import (
	"errors"
	"math"
	"runtime"
	"testing"

	"tidemark/internal/record"
)

// noDisk has a budget, but nowhere to spill to.
type noDisk struct{ *fakeDisk }

func (noDisk) Unusable() error     { return errors.New("there is no disk") }
func (noDisk) Limit(int) int       { return math.MaxInt }
func (d noDisk) Allowance(int) int { return d.limit }

func TestPerKeyClocksArePackedWhereThereIsNoDisk(t *testing.T) {
	disk := noDisk{newFakeDisk(100 << 10)}
	d := startSpilling(t, spillingQueries["clocks"], disk)
	feedKeys(d, 0, 5000, 1e13)
	if perKey := largestState(d) / 5000; perKey >= 300 || disk.written > 0 {
		t.Errorf("a key takes %d bytes, and %d were written", perKey, disk.written)
	}
}

// The figures are of the live heap, with spare capacity, for keys of 16 characters.
func TestMemoryOfAKeyWithACountAndAMean(t *testing.T) {
	const totals = "SELECT k, COUNT(*) AS n, AVG(v) AS mean FROM a TIMESTAMP BY ts "
	for name, test := range map[string]struct {
		query       string
		keys, limit int
	}{
		"window":                            {totals + "GROUP BY k, Tumbling(hour, 1)", 130_000, 120},
		"window whose table has just grown": {totals + "GROUP BY k, Tumbling(hour, 1)", 132_000, 120},
		"clock for each key":                {totals + "OVER k GROUP BY k, Tumbling(hour, 1)", 60_000, 300},
	} {
		t.Run(name, func(t *testing.T) {
			disk := newFakeDisk(20 << 20)
			d := startSpilling(t, test.query, disk)
			d.config.Emit = func(int, *record.Results) {}
			before := liveHeap()
			feedKeys(d, 0, test.keys, 1e13)
			perKey := (liveHeap() - before) / test.keys
			if t.Logf("%d bytes a key", perKey); perKey >= test.limit || disk.written > 0 {
				t.Errorf("the limit is %d, and %d bytes went to disk", test.limit, disk.written)
			}
			runtime.KeepAlive(d)
		})
	}
}
