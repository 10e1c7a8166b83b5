package main

import (
	"context"
	"errors"
	"iter"
	"log"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var codecs = map[string]kgo.CompressionCodec{"": kgo.NoCompression(), "lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression()}

// topic is a dataset in Kafka.
type topic struct {
	name string
	layout
}

func (t topic) acks() string { return t.name + "-acks" }

func (l *lab) createTopic(ctx context.Context, data layout) (topic, error) {
	t := topic{l.freshName("telemetry"), data}
	err := l.kafka.CreateTopic(ctx, t.name, t.partitions)
	if t.traffic == acknowledged {
		err = errors.Join(err, l.kafka.CreateTopic(ctx, t.acks(), t.partitions))
	}
	return t, err
}

// deleteTopics also removes the internal topics of the engines.
func (l *lab) deleteTopics(ctx context.Context) error {
	topics, err := l.kafka.Admin.ListTopics(ctx)
	if err != nil || len(topics) == 0 {
		return err
	}
	_, err = l.kafka.Admin.DeleteTopics(ctx, topics.Names()...)
	return err
}

// fill writes the events in batches of up to 256 KB.
func (l *lab) fill(ctx context.Context, t topic, events iter.Seq[event]) error {
	p, err := l.newProducer(t, kgo.ProducerLinger(50*time.Millisecond), kgo.ProducerBatchMaxBytes(256<<10))
	if err != nil {
		return err
	}
	defer p.client.Close()
	start, count := time.Now(), 0
	for e := range events {
		if count++; p.failure.Load() != nil {
			break
		}
		p.send(ctx, &e)
	}
	if err := p.flush(ctx); err != nil {
		return err
	}
	syscall.Sync() // or the first engine would run while the topic is being written to disk
	log.Printf("%s: %d events of %d bytes in %.1f s", t.name, count, p.bytes/count, time.Since(start).Seconds())
	return nil
}

type producer struct {
	client  *kgo.Client
	topic   topic
	encode  encoder
	spare   []byte // payloads are cut from large buffers
	bytes   int
	failure atomic.Pointer[error]
	sent    func(*kgo.Record, error)
}

func (l *lab) newProducer(t topic, options ...kgo.Opt) (*producer, error) {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(l.kafka.Addr), kgo.MaxBufferedRecords(100_000),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(codecs[t.compression]))...)
	p := &producer{client: client, topic: t, encode: encoders[t.encoding]}
	p.sent = func(_ *kgo.Record, err error) {
		if err != nil {
			p.failure.Store(new(err))
		}
	}
	return p, err
}

func (p *producer) send(ctx context.Context, e *event) {
	if cap(p.spare) < 2<<10 {
		p.spare = make([]byte, 0, 1<<20)
	}
	record := &kgo.Record{Topic: p.topic.name, Partition: int32(e.partition), Value: p.encode(p.spare, e)}
	if e.ack {
		record.Topic = p.topic.acks()
	}
	p.spare = record.Value[len(record.Value):]
	p.bytes += len(record.Value)
	p.client.Produce(ctx, record, p.sent)
}

func (p *producer) flush(ctx context.Context) error {
	if err := p.client.Flush(ctx); err != nil {
		return err
	}
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
