package stream

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

var statefulQueries = map[string]string{
	"tumbling":    "SELECT k, COUNT(*), AVG(v), MAX(v) FROM a TIMESTAMP BY ts GROUP BY k, Tumbling(second, 10)",
	"hopping":     "SELECT k, SUM(v) FROM a TIMESTAMP BY ts GROUP BY k, Hopping(second, 300, 100)",
	"snapshot":    "SELECT k, COUNT(*) FROM a TIMESTAMP BY ts GROUP BY k, System.Timestamp()",
	"sliding":     "SELECT k, SUM(v) FROM a TIMESTAMP BY ts GROUP BY k, Sliding(minute, 5)",
	"session":     "SELECT k, COUNT(*) FROM a TIMESTAMP BY ts GROUP BY k, Session(minute, 5, 10) OVER (PARTITION BY k)",
	"collect":     "SELECT k, Collect(s) FROM a TIMESTAMP BY ts GROUP BY k, Tumbling(hour, 1)",
	"distinct":    "SELECT v % 50, COUNT(DISTINCT k), COUNT(DISTINCT v), COUNT(DISTINCT CONCAT(k, s)) FROM a TIMESTAMP BY ts GROUP BY v % 50, Tumbling(hour, 1)",
	"percentile":  "SELECT v % 50, PERCENTILE_CONT(0.5) OVER (ORDER BY v) FROM a TIMESTAMP BY ts GROUP BY v % 50, Tumbling(hour, 1)",
	"top":         "SELECT k, TopOne(s) OVER (ORDER BY v DESC) FROM a TIMESTAMP BY ts GROUP BY k, Tumbling(hour, 1)",
	"lag":         "SELECT LAG(s) OVER (PARTITION BY k LIMIT DURATION(minute, 5)) FROM a TIMESTAMP BY ts",
	"running sum": "SELECT SUM(v) OVER (PARTITION BY k LIMIT DURATION(minute, 5)) FROM a TIMESTAMP BY ts",
	"anomalies":   "SELECT AnomalyDetection_SpikeAndDip(v, 95, 20, 'spikes') OVER (PARTITION BY k LIMIT DURATION(minute, 5)) FROM a TIMESTAMP BY ts",
	"join":        "SELECT a.s FROM a TIMESTAMP BY ts JOIN a b TIMESTAMP BY ts ON a.v = b.v + 0.5 AND DATEDIFF(minute, a, b) BETWEEN 0 AND 5",
	"deduplicate": "SELECT v FROM once TIMESTAMP BY ts",
	"waiting":     "SELECT k, s FROM a TIMESTAMP BY ts",
	"pattern": "SELECT n FROM a TIMESTAMP BY ts MATCH_RECOGNIZE (LIMIT DURATION(minute, 5) PARTITION BY k MEASURES First(p.k) AS n " +
		"AFTER MATCH SKIP TO NEXT ROW PATTERN (p q) DEFINE q AS q.v < 0) AS m",
	"clock for each key":     "SELECT k, COUNT(*) FROM a TIMESTAMP BY ts OVER k GROUP BY k, Tumbling(hour, 1)",
	"LAG with its own clock": "SELECT LAG(s) OVER (PARTITION BY k LIMIT DURATION(minute, 5)) FROM a TIMESTAMP BY ts OVER k",
	"provisional":            "SELECT k, System.Timestamp() AS t, COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY k, Tumbling(hour, 1)",
}

// The first event is alone in its slice, and a few later ones are far larger than the rest.
func feedBurst(d *driver, events, seconds int) {
	d.feed(first, record.Message{Stamp: at(1), Payload: fmt.Appendf(nil, `{"k":"first","v":0,"s":"","ts":%q}`, at(1))})
	var messages []record.Message
	for n := 1; n <= events; n++ {
		t, note := at(21)+value.Time(n*seconds/events)*value.Second, strings.Repeat("x", 10+n%500/499*5000)
		payload := fmt.Appendf(nil, `{"k":"device-%d","v":%d,"s":%q,"ts":%q}`, n%(events/2), n, note, t)
		if messages = append(messages, record.Message{Offset: int64(n), Stamp: t, Payload: payload}); n%1000 == 0 {
			d.feed(first, messages...)
			messages = nil
		}
	}
}

func TestReportedSizeIsNearTheHeapAndMemoryComesBackAfterABurst(t *testing.T) {
	for name, query := range statefulQueries {
		t.Run(name, func(t *testing.T) {
			options := plan.Options{Broker: true, Inputs: []plan.InputOptions{
				{Name: "a"}, {Name: "once", DeduplicateBy: []string{"k", "v"}, DeduplicateWithin: 5 * value.Minute},
			}}
			d := newDriver(t, query, options, func(c *Config) {
				c.Emit, c.Rules = func(int, *record.Results) {}, Rules{LateArrival: 10 * value.Minute}
				switch name {
				case "tumbling", "snapshot", "waiting":
					c.Rules.OutOfOrder, c.Outputs[0].Ordered = 5*value.Minute, true
				case "provisional":
					c.Outputs[0].ProvisionalID = []string{"k", "t"}
				}
			})
			d.engine.Open(first, false)
			before := liveHeap()
			feedBurst(d, 20_000, 200)
			d.engine.EmitProvisional()
			d.flush()
			held, reported := liveHeap()-before, 0
			for _, held := range d.engine.Stats().Operators {
				reported += held.StateBytes
			}
			if t.Logf("%d bytes reported of %d", reported, held); math.Abs(float64(reported)/float64(held)-1) > 0.2 {
				t.Errorf("that is %d%%", 100*reported/held)
			}
			d.engine.Quiet(first, at(10_000))
			d.engine.Advance()
			d.flush()
			if left := liveHeap() - before; left > held/10+64<<10 {
				t.Errorf("%d bytes are still held after the burst", left)
			}
			runtime.KeepAlive(d)
		})
	}
}
