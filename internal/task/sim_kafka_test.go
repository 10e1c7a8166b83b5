package task

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	kafkasink "tidemark/internal/sink/kafka"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

type fakeKafka struct {
	partitions  []record.InputPartition
	records     map[record.InputPartition][]fakeRecord
	lastVisible time.Time
	committed   map[record.InputPartition]int64
	owners      map[ID]*owner

	stalledPartition          record.InputPartition
	stalledFrom, stalledUntil time.Time
}

type fakeRecord struct {
	record.Message
	visible time.Time
}

func newFakeKafka(s *simulation, rng *rand.Rand, partitions int, straggle bool) *fakeKafka {
	k := &fakeKafka{records: map[record.InputPartition][]fakeRecord{}, committed: map[record.InputPartition]int64{}, owners: map[ID]*owner{}}
	for input, count := range append(slices.Repeat([]int{partitions}, len(s.plan.Inputs)), int(s.plan.InternalPartitions())) {
		for partition := range int32(count) {
			k.partitions = append(k.partitions, record.InputPartition{Input: input, Partition: partition})
		}
	}
	latest := map[record.InputPartition]value.Time{}
	for _, e := range s.log {
		visible := e.Arrival
		if straggle && rng.IntN(8) == 0 {
			visible += value.Time(rng.IntN(12)) * value.Second
		}
		latest[e.Partition] = max(latest[e.Partition], visible)
		message := record.Message{Offset: e.Offset, Stamp: e.Arrival, BrokerStamped: s.rules.BrokerStamped, Payload: e.JSON()}
		k.records[e.Partition] = append(k.records[e.Partition], fakeRecord{message, latest[e.Partition].Go()})
	}
	k.lastVisible = slices.Max(slices.Collect(maps.Values(latest))).Go()
	return k
}

// stall holds the high watermark of an event's partition just before it, as when a follower dies.
func (k *fakeKafka) stall(e *oracle.Event, pause time.Duration) {
	records := k.records[e.Partition]
	records = records[slices.IndexFunc(records, func(r fakeRecord) bool { return r.Offset == e.Offset }):]
	k.stalledPartition, k.stalledFrom, k.stalledUntil = e.Partition, records[0].visible, records[0].visible.Add(pause)
	for i := 0; i < len(records) && records[i].visible.Before(k.stalledUntil); i++ {
		records[i].visible = k.stalledUntil
	}
	if k.lastVisible.Before(k.stalledUntil) {
		k.lastVisible = k.stalledUntil
	}
}

func (k *fakeKafka) stalled(partition record.InputPartition, at time.Time) bool {
	return partition == k.stalledPartition && at.After(k.stalledFrom) && at.Before(k.stalledUntil.Add(-time.Microsecond))
}

func (k *fakeKafka) visible(partition record.InputPartition) (records []fakeRecord, end int64) {
	records = k.records[partition]
	for len(records) > 0 && records[len(records)-1].visible.After(time.Now()) {
		records = records[:len(records)-1]
	}
	if len(records) > 0 {
		end = records[len(records)-1].Offset + 1
	}
	return records, end
}

func (o *owner) Confirm(ctx context.Context, task ID) error {
	return o.call(ctx, false, func(*rand.Rand) error {
		if o.kafka.owners[task] != o && o.without != theConfirmation {
			return errors.New("unknown member")
		}
		return nil
	})
}

func (o *owner) Commit(ctx context.Context, offsets map[record.InputPartition]int64) error {
	return o.call(ctx, false, func(*rand.Rand) error {
		if o.kafka.owners[o.id] != o {
			return errors.New("unknown member")
		}
		maps.Copy(o.kafka.committed, offsets)
		return nil
	})
}

func (o *owner) Committed(ctx context.Context) (offsets map[record.InputPartition]int64, err error) {
	err = o.call(ctx, false, func(*rand.Rand) error {
		offsets = maps.Clone(o.kafka.committed)
		return nil
	})
	return offsets, err
}

// Send stores the fragments one by one, so that a fault can fall between them.
func (o *owner) Send(ctx context.Context, fragments []kafkasink.Fragment) error {
	for _, fragment := range fragments {
		err := o.call(ctx, false, func(*rand.Rand) error {
			partition := record.InputPartition{Input: len(o.plan.Inputs), Partition: fragment.Partition}
			message := record.Message{Offset: int64(len(o.kafka.records[partition])), Payload: fragment.Bytes}
			o.kafka.records[partition] = append(o.kafka.records[partition], fakeRecord{Message: message})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

type fakeLog struct {
	*owner
	readers map[record.InputPartition]*fakeReader
}

type fakeReader struct {
	next    int64
	quietAt time.Time
	decoder format.Decoder
}

func (l *fakeLog) Partitions(ctx context.Context) (partitions []record.InputPartition, err error) {
	err = l.call(ctx, true, func(*rand.Rand) error {
		partitions = slices.DeleteFunc(slices.Clone(l.kafka.partitions), func(partition record.InputPartition) bool { return l.createdAt(partition).After(time.Now()) })
		return nil
	})
	return partitions, err
}

func (l *fakeLog) Locate(ctx context.Context, partition record.InputPartition, _ value.Time) (extent source.Extent, err error) {
	err = l.call(ctx, true, func(*rand.Rand) error {
		_, extent.End = l.kafka.visible(partition)
		return nil
	})
	return extent, err
}

func (l *fakeLog) Open(partition record.InputPartition, offset int64, _ string) {
	l.readers[partition] = &fakeReader{next: offset}
	if partition.Input < len(l.plan.Inputs) {
		newDecoder, _ := formats.New(format.Options{Name: "json"}, l.plan.Inputs[partition.Input].Paths)
		l.readers[partition].decoder = newDecoder()
	}
}

func (l *fakeLog) Next(ctx context.Context, wanted []record.InputPartition, wait time.Duration) (chunk *source.Chunk, err error) {
	err = l.call(ctx, true, func(rng *rand.Rand) (err error) {
		for i := 0; chunk == nil && err == nil && i < len(wanted); i++ {
			chunk, err = l.fetch(ctx, wanted[i], 1+rng.IntN(8))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if chunk == nil {
		err = retry.Sleep(ctx, min(wait, 700*time.Millisecond))
	}
	return chunk, err
}

func (l *fakeLog) fetch(ctx context.Context, partition record.InputPartition, limit int) (*source.Chunk, error) {
	reader := l.readers[partition]
	records, end := l.kafka.visible(partition)
	chunk := &source.Chunk{Partition: partition, Next: reader.next, End: end}
	for _, rec := range records {
		if rec.Offset >= reader.next && len(chunk.Events.Messages) < limit {
			rec.Payload = slices.Clone(rec.Payload)
			chunk.Events.Messages, reader.next = append(chunk.Events.Messages, rec.Message), rec.Offset+1
		}
	}
	messages := chunk.Events.Messages
	if len(messages) == 0 {
		if time.Since(reader.quietAt) < time.Second || l.kafka.stalled(partition, time.Now()) {
			return nil, nil
		}
		reader.quietAt, chunk.QuietAt = time.Now(), value.TimeOf(time.Now())
		return chunk, nil
	}
	chunk.Next, chunk.Release = reader.next, func() {
		for _, message := range messages {
			clear(message.Payload)
		}
	}
	if reader.decoder == nil {
		return chunk, nil
	}
	chunk.Events.Width = l.plan.Inputs[partition.Input].Width
	return chunk, reader.decoder.Decode(ctx, &chunk.Events)
}

func (l *fakeLog) Close() {}
