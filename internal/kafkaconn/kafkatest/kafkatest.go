// Package kafkatest gives unit tests a fake Kafka cluster in their own process.
package kafkatest

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
)

// Patience is how long a test waits for something that should happen at once.
const Patience = 30 * time.Second

// Silent discards what it is told.
var Silent = slog.New(slog.DiscardHandler)

// Start runs a fake cluster until the test ends.
func Start(t testing.TB, opts ...kfake.Opt) *kfake.Cluster {
	t.Helper()
	fake, err := kfake.NewCluster(opts...)
	Check(t, err)
	t.Cleanup(fake.Close)
	return fake
}

// Connect stays connected until the test ends.
func Connect(t testing.TB, cfg kafkaconn.Options) *kafkaconn.Cluster {
	t.Helper()
	cluster, err := kafkaconn.Connect(t.Context(), cfg, Silent)
	Check(t, err)
	t.Cleanup(cluster.Close)
	return cluster
}

// StartAndConnect is Start, then Connect in plain text.
func StartAndConnect(t testing.TB, opts ...kfake.Opt) (*kfake.Cluster, *kafkaconn.Cluster) {
	t.Helper()
	fake := Start(t, opts...)
	return fake, Connect(t, kafkaconn.Options{Brokers: fake.ListenAddrs()})
}

// Client sends each record at once, uncompressed, to the partition that it names.
func Client(t testing.TB, cluster *kafkaconn.Cluster, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := cluster.NewClient(append([]kgo.Opt{
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
	}, opts...)...)
	Check(t, err)
	t.Cleanup(client.Close)
	return client
}

// Produce writes a record for each value.
func Produce(t testing.TB, client *kgo.Client, topic string, partition int32, values ...string) {
	t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, text := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: partition, Value: []byte(text)}
	}
	Check(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

// Committed reads every committed record of a topic, in each partition's order.
func Committed(t testing.TB, cluster *kafkaconn.Cluster, topic string) []*kgo.Record {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	counts, err := cluster.Partitions(ctx, topic)
	Check(t, err)
	const fence = "the end" // a marker may be the last thing in a log, and a consumer is not shown those
	client := Client(t, cluster, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	defer client.Close()
	stamp := fence + time.Now().String()
	for partition := range counts[topic] {
		Produce(t, client, topic, partition, stamp)
	}
	var records []*kgo.Record
	for open := counts[topic]; open > 0; {
		fetches := client.PollFetches(ctx)
		Check(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if text := string(record.Value); text == stamp {
				open--
			} else if !strings.HasPrefix(text, fence) {
				records = append(records, record)
			}
		}
	}
	return records
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantPermanent requires a permanent error whose message has each of the phrases.
func WantPermanent(t testing.TB, err error, phrases ...string) {
	t.Helper()
	if !retry.IsPermanent(err) {
		t.Fatalf("want a permanent error, got %v", err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q lacks %q", err, phrase)
		}
	}
}
