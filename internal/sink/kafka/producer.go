package kafka

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
)

const (
	sendTimeout = 30 * time.Second
	// defaultBatch fits both Kafka's default max.message.bytes and a request to Event Hubs.
	defaultBatch = 1_000_012
	// batchOverhead is more than what a batch and a record add to a key, a value and headers.
	batchOverhead = 128

	// MaxFragment is the most bytes that a Fragment may have.
	MaxFragment = defaultBatch - batchOverhead
)

// Fragment is one record of the internal topic.
type Fragment struct {
	Partition int32
	Bytes     []byte
}

// Producer writes to the job's internal topic. One goroutine uses it.
type Producer struct {
	cluster *kafkaconn.Cluster
	topic   string
	client  *kgo.Client // nil after a failure
}

// NewProducer makes a Producer, which connects at its first Send.
func NewProducer(cluster *kafkaconn.Cluster, topic string) (*Producer, error) {
	p := &Producer{cluster: cluster, topic: topic}
	return p, p.open()
}

func (p *Producer) open() (err error) {
	if p.client == nil {
		p.client, err = newClient(p.cluster, p.topic, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	return err
}

// Send returns once all replicas in sync have the fragments, or fails within 30 s. After a failure each partition holds,
// or may yet come to hold, only a prefix of its fragments; so sending them all again keeps their first copies in order.
func (p *Producer) Send(ctx context.Context, fragments []Fragment) error {
	records := make([]kgo.Record, len(fragments))
	for i, fragment := range fragments {
		if len(fragment.Bytes) > MaxFragment { // the client would refuse it and send the rest
			return retry.Permanent(fmt.Errorf("a record of %d bytes for topic %q is over the limit of %d", len(fragment.Bytes), p.topic, MaxFragment))
		}
		records[i] = kgo.Record{Partition: fragment.Partition, Value: fragment.Bytes}
	}
	if err := p.open(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := produce(ctx, p.client, records)
	if err == nil {
		return nil
	}
	p.Close() // whatever it still holds must not go out between the fragments of the next Send
	if errors.Is(err, kerr.MessageTooLarge) {
		err = retry.Permanent(fmt.Errorf("%w (raise its max.message.bytes to at least %d)", err, defaultBatch))
	}
	return writeError(p.cluster, p.topic, err)
}

// Close drops the connections.
func (p *Producer) Close() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
	}
}

// newClient makes an idempotent producer that waits for all replicas in sync, and sends only when flushed.
// It compresses with snappy, except on Event Hubs.
func newClient(cluster *kafkaconn.Cluster, topic string, extra ...kgo.Opt) (*kgo.Client, error) {
	client, err := cluster.NewClient(append([]kgo.Opt{
		kgo.DefaultProduceTopic(topic),
		kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(math.MaxInt32), // callers bound what they send at once
		kgo.StopProducerOnDataLossDetected(),  // or it would go on past records that the broker has lost
	}, extra...)...)
	return client, retry.Permanent(err)
}

// produce sends records and waits for them all. After an error the caller closes the client.
func produce(ctx context.Context, client *kgo.Client, records []kgo.Record) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var answers sync.WaitGroup
	answered := func(_ *kgo.Record, err error) {
		if err != nil {
			fail(err)
		}
		answers.Done()
	}
	answers.Add(len(records))
	for i := range records {
		client.Produce(ctx, &records[i], answered)
	}
	if ctx.Err() == nil && client.Flush(ctx) == nil {
		answers.Wait()
	}
	return context.Cause(ctx)
}

func writeError(cluster *kafkaconn.Cluster, topic string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("writing to topic %q: %s did not acknowledge in time", topic, cluster)
	}
	return cluster.Classify(fmt.Errorf("writing to topic %q: %w", topic, err))
}
