package stream

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// BenchmarkOperators times the engine alone, in ns an event: events are decoded already and rows are dropped.
// 10,000 keys share 10,000 events a second of event time, up to 2 s out of order, on two partitions.
func BenchmarkOperators(b *testing.B) {
	const (
		totals = "SELECT k, COUNT(*) AS n, AVG(v) AS mean FROM a TIMESTAMP BY ts "
		over   = " OVER (PARTITION BY k LIMIT DURATION(minute, 1)) AS x FROM a TIMESTAMP BY ts"
	)
	for _, bench := range [][2]string{
		{"filter", "SELECT k, v FROM a TIMESTAMP BY ts WHERE v > 50"},
		{"tumbling", totals + "GROUP BY k, Tumbling(second, 10)"},
		{"tumbling by id", "SELECT COUNT(*) AS n, AVG(v) AS mean FROM a TIMESTAMP BY ts GROUP BY id % 1000000, Tumbling(minute, 10)"},
		{"hopping minute by 30s", totals + "GROUP BY k, Hopping(second, 60, 30)"},
		{"hopping day by 30s", totals + "GROUP BY k, Hopping(second, 86400, 30)"},
		{"when empty", totals + "GROUP BY k, Hopping(second, 4, 2)"},
		{"hopping 4s by 2s", totals + "GROUP BY k, Hopping(second, 4, 2)"},
		{"sliding minute", totals + "GROUP BY k, Sliding(minute, 1)"},
		{"sliding day", totals + "GROUP BY k, Sliding(day, 1)"},
		{"session", totals + "GROUP BY k, Session(second, 3, 600) OVER (PARTITION BY k)"},
		{"snapshot", totals + "GROUP BY k, System.Timestamp()"},
		{"clock for each key", totals + "OVER k GROUP BY k, Tumbling(second, 10)"},
		{"lag", "SELECT k, LAG(v)" + over},
		{"last", "SELECT k, LAST(v)" + over},
		{"isfirst", "SELECT k, ISFIRST(minute, 1) OVER (PARTITION BY k) AS x FROM a TIMESTAMP BY ts"},
		{"sum over", "SELECT k, SUM(v)" + over},
		{"deduplicate", "SELECT k, v FROM a TIMESTAMP BY ts"},
		{"stream join", "SELECT a.k, b.v FROM a TIMESTAMP BY ts JOIN b TIMESTAMP BY ts ON a.k = b.k AND DATEDIFF(second, a, b) BETWEEN 0 AND 2"},
		{"reference join", "SELECT a.k, r.owner FROM a TIMESTAMP BY ts JOIN r ON a.k = r.k"},
		{"apply", "SELECT k, e.ArrayValue AS x FROM a TIMESTAMP BY ts CROSS APPLY GetArrayElements(tags) e"},
		{"union", "SELECT k FROM a TIMESTAMP BY ts UNION SELECT k FROM b TIMESTAMP BY ts"},
	} {
		b.Run(bench[0], func(b *testing.B) { benchmarkQuery(b, bench[0], bench[1], OutputOptions{}) })
	}
	b.Run("tumbling provisional", func(b *testing.B) {
		query := strings.Replace(totals, "k,", "k, System.Timestamp() AS t,", 1) + "GROUP BY k, Tumbling(second, 10)"
		benchmarkQuery(b, "", query, OutputOptions{ProvisionalID: []string{"k", "t"}})
	})
}

func benchmarkQuery(b *testing.B, name, query string, output OutputOptions) {
	benchmarkLateness(b, name, query, output, lateness{})
}

func benchmarkLateness(b *testing.B, name, query string, output OutputOptions, late lateness) {
	const keys, batch = 10_000, 1000
	options := plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a"}, {Name: "b"}}, References: []string{"r"}}
	if name == "deduplicate" {
		options.Inputs[0].DeduplicateBy, options.Inputs[0].DeduplicateWithin = []string{"id"}, 10*value.Second
	}
	if name == "when empty" {
		options.WhenEmpty = map[string]plan.WhenEmpty{"output": plan.WhenEmptyZero}
	}
	options.ReviseWithin = late.reviseWithin
	rows := 0
	d := newDriver(b, query, options, func(c *Config) {
		c.Rules, c.Outputs[0] = Rules{OutOfOrder: 2 * value.Second, LateArrival: value.Minute}, output
		c.Rules.Revise, c.Rules.ReviseWithin = late.reviseWithin > 0, late.reviseWithin
		c.Emit, c.EmitRows = func(_ int, results *record.Results) { rows += results.Rows.Len() }, func() int { return 2048 }
	})
	var names, devices []value.Value
	for i := range keys {
		names = append(names, value.Text(fmt.Sprintf("device-%05d", i)))
		devices = append(devices, value.Record([]value.Field{{Name: "k", Value: names[i]}, {Name: "owner", Value: value.Text("acme")}}))
	}
	d.setReferences(map[string][]value.Value{"r": devices})
	for code := range 2 * len(d.config.Plan.Inputs) {
		d.engine.Open(record.InputPartition{Input: code / 2, Partition: int32(code % 2)}, false)
	}
	rng, events, tags := rand.New(rand.NewPCG(1, 1)), record.Events{Messages: make([]record.Message, batch)}, value.Array(names[:2])
	b.ReportAllocs()
	b.ResetTimer()
	for n := 0; n < b.N; n += batch {
		partition := d.engine.partitions[n/batch%len(d.engine.partitions)].partition
		input := d.config.Plan.Inputs[partition.Input]
		events.Width, events.Values = input.Width, events.Values[:0]
		for i := range events.Messages {
			at := oracle.Origin + value.Time(n+i)*value.Second/keys
			events.Messages[i] = record.Message{Offset: int64(n + i), Stamp: at, BrokerStamped: true, Events: 1}
			for _, path := range input.Paths {
				v := tags
				switch path[0] {
				case "k":
					v = names[rng.IntN(keys)]
				case "v":
					v = value.Float(float64(rng.IntN(1000)) / 10)
				case "id":
					v = value.Bigint(int64(n + i - rng.IntN(2)))
				case "ts":
					v = value.Datetime(at - value.Time(rng.IntN(2000))*value.Millisecond)
					if late.oneIn > 0 && i%late.oneIn == 0 {
						v = value.Datetime(at - value.Time(rng.IntN(60_000))*value.Millisecond)
					}
				}
				events.Values = append(events.Values, v)
			}
		}
		d.engine.Feed(partition, events, d.now)
		if d.engine.Advance(); output.ProvisionalID != nil && n%keys == 0 {
			d.engine.EmitProvisional()
		}
	}
	b.ReportMetric(float64(rows)/float64(b.N), "rows/op")
}
