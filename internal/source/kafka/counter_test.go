package kafka

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
)

func TestTasksShareACountButNeverAnEarlierOne(t *testing.T) {
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "t"))
	if err != nil {
		t.Fatal(err)
	}
	defer broker.Close()
	logger := slog.New(slog.DiscardHandler)
	cluster, err := kafkaconn.Connect(t.Context(), kafkaconn.Options{Brokers: broker.ListenAddrs()}, logger)
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	var requests atomic.Int64
	broker.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		requests.Add(1)
		return nil, nil, false
	})
	log := NewLog([]Input{{Cluster: cluster, Topic: "t"}}, logger)
	defer log.Close()
	if before, err := log.Partitions(t.Context()); len(before) != 2 {
		t.Fatal(before, err)
	}
	if _, err := cluster.Admin().UpdatePartitions(t.Context(), 3, "t"); err != nil {
		t.Fatal(err)
	}
	shared, asked := log.counters[cluster], time.Now()
	requests.Store(0)
	var tasks sync.WaitGroup
	for range 64 {
		tasks.Go(func() {
			if counts, err := shared.countSince(t.Context(), asked); counts["t"] != 3 {
				t.Errorf("got %v, %v", counts, err)
			}
		})
	}
	if tasks.Wait(); requests.Load() > 2 { // the client may ask once for itself
		t.Errorf("64 tasks sent %d requests", requests.Load())
	}
}
