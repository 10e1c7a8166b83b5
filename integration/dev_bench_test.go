package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

// BenchmarkTryingAQuery gives the CPU time of init, preview and dev on a small topic and a large one.
func BenchmarkTryingAQuery(b *testing.B) {
	for _, size := range []struct {
		events     int
		partitions int
	}{{1000, 4}, {1_000_000, 32}} {
		kafka, topic, path := testbed.SharedKafka(b), fmt.Sprint("trying-", size.events), filepath.Join(b.TempDir(), "job.yaml")
		testbed.Check(b, kafka.CreateTopic(b.Context(), topic, size.partitions))
		var records []*kgo.Record
		for i, start := 0, time.Now().Add(-time.Hour); i < size.events; i++ {
			at := start.Add(time.Duration(i) * time.Millisecond)
			event := fmt.Appendf(nil, `{"deviceId":"truck-%d","ts":%q,"temperature":%d.5,"speed":%d,"note":"%0120d"}`, i%1000, at.UTC().Format(time.RFC3339Nano), i%90, i%110, i)
			if records = append(records, &kgo.Record{Topic: topic, Partition: int32(i % size.partitions), Timestamp: at, Value: event}); len(records) == min(size.events, 20_000) {
				testbed.Check(b, kafka.Produce(b.Context(), records...))
				records = nil
			}
		}
		for _, args := range [][]string{{"init", "--brokers", kafka.Addr, "--topic", topic, "--output", path}, {"preview", path}} {
			began, process := time.Now(), testbed.Processor(b, nil, args...)
			state, err := process.Wait(b.Context())
			if err != nil || !state.Success() {
				b.Fatal(err, process.Log())
			}
			fmt.Printf("%d events, %s: %v of CPU in %v\n", size.events, args[0], state.UserTime()+state.SystemTime(), time.Since(began))
		}
		timeDev(b, size.events, testbed.Processor(b, nil, "dev", path))
	}
}

func timeDev(b *testing.B, events int, process *testbed.Process) {
	const columns = "deviceId, System.Timestamp() AS windowEnd"
	server := awaitDev(b, process)
	cpu := func() float64 {
		proc, err := procfs.NewProc(process.Pid)
		testbed.Check(b, err)
		stat, err := proc.Stat()
		testbed.Check(b, err)
		return stat.CPUTime()
	}
	for _, c := range []struct{ name, call, query, step string }{
		{"sampling", "open", "", ""},
		{"a window", "run", "SELECT " + columns + ", COUNT(*) AS n, AVG(temperature) AS mean FROM events TIMESTAMP BY ts GROUP BY deviceId, TumblingWindow(second, 10)", ""},
		{"every event, whole", "run", "SELECT *, System.Timestamp() AS windowEnd FROM events TIMESTAMP BY ts", ""},
		{"a step of every event", "run", "WITH whole AS (SELECT * FROM events TIMESTAMP BY ts) SELECT " + columns + " FROM whole", "whole"},
	} {
		began, before := time.Now(), cpu()
		if _, reply := server.call(c.call, map[string]any{"query": c.query, "step": c.step}); !strings.Contains(reply, `"cells"`) {
			b.Fatal(reply)
		}
		fmt.Printf("%d events, dev, %s: %.2fs of CPU in %v\n", events, c.name, cpu()-before, time.Since(began))
	}
}
