package stream

import (
	"runtime"
	"testing"

	"tidemark/internal/record"
)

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
