package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/integration/testbed"
)

// BenchmarkClusterCosts counts what one instance sends, in each 10 seconds, when 256 partitions go into 64 receivers and
// 1,000 events arrive each second. TIDEMARK_BINARY names a processor to measure in place of this tree's.
func BenchmarkClusterCosts(b *testing.B) {
	b.Run("tumbling", func(b *testing.B) { countClusterCosts(b, "TumblingWindow(minute, 1)") })
	b.Run("sliding", func(b *testing.B) { countClusterCosts(b, "SlidingWindow(second, 5)") })
}

func countClusterCosts(b *testing.B, window string) {
	const partitions, receivers, period = 256, 64, 10 * time.Second
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, "events"), kfake.SeedTopics(receivers, "tidemark.costs.shuffle"))
	testbed.Check(b, err)
	b.Cleanup(broker.Close)
	var requests atomic.Int64
	broker.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if len(request.(*kmsg.MetadataRequest).Topics) > 1 { // producers and this benchmark ask about one
			requests.Add(1)
		}
		return nil, nil, false
	})
	client, err := kgo.NewClient(kgo.SeedBrokers(broker.ListenAddrs()...), kgo.DefaultProduceTopic("events"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	testbed.Check(b, err)
	b.Cleanup(client.Close)
	fragments := func() (sum int64) {
		ends, err := kadm.NewClient(client).ListEndOffsets(b.Context(), "tidemark.costs.shuffle")
		testbed.Check(b, err)
		ends.Each(func(end kadm.ListedOffset) { sum += end.Offset })
		return sum
	}
	redis, file := testbed.Start(b, testbed.StartRedis, testbed.RedisOptions{}), filepath.Join(b.TempDir(), "job.yaml")
	testbed.Check(b, os.WriteFile(file, fmt.Appendf(nil, `name: costs
kafka: {brokers: %q, session_timeout: 60s}
redis: %s
repartition: %d
inputs: {events: events}
outputs: {output: {redis: {prefix: out, id: k}}}
query: SELECT k, COUNT(*) AS n FROM events GROUP BY k, %s
`, broker.ListenAddrs()[0], redis.URL(), receivers, window), 0o600))
	binary := os.Getenv("TIDEMARK_BINARY")
	if binary == "" {
		binary = testbed.Binary(b)
	}
	process, err := testbed.StartProcess(exec.Command(binary, "run", file, "--listen", "127.0.0.1:0"))
	testbed.Check(b, err)
	b.Cleanup(func() { testbed.Check(b, process.Close()) })
	testbed.Eventually(b, func() error {
		if started := strings.Count(process.Log(), "task restored"); started < partitions+receivers {
			return fmt.Errorf("%d tasks have started", started)
		}
		return nil
	})

	events, fragmentsBefore, requestsBefore := 0, fragments(), requests.Load()
	for b.Loop() {
		for began, base := time.Now(), events; time.Since(began) < period; time.Sleep(10 * time.Millisecond) {
			for ; events-base < int(time.Since(began).Milliseconds()); events++ {
				client.Produce(b.Context(), &kgo.Record{Value: fmt.Appendf(nil, `{"k":%d}`, events%1009)}, nil)
			}
		}
	}
	b.ReportMetric(float64(fragments()-fragmentsBefore)/float64(b.N), "records/op")
	b.ReportMetric(float64(requests.Load()-requestsBefore)/float64(b.N), "metadata/op")
	if process.Exited() {
		b.Fatal(process.Log())
	}
}
