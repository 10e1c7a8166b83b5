// Package tabletest is a table's topic in memory, for tests.
package tabletest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/table"
	"tidemark/internal/value"
)

// Topic is a log that can be compacted. Its zero value has one empty partition.
type Topic struct {
	// IdleWait lengthens a read that finds nothing, so that days can pass in few steps.
	IdleWait time.Duration
	// NewDisk, if set, lets the copies spill.
	NewDisk func() table.Disk

	mutex      sync.Mutex
	partitions [][]record.Message
	ends       []int64
	questions  int
	opens      int
}

// Write appends a record. An empty payload makes it a tombstone.
func (t *Topic) Write(partition int, key, payload string, stamp value.Time) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.grow(partition + 1)
	message := record.Message{Offset: t.ends[partition], Stamp: stamp, Key: []byte(key), Payload: []byte(payload), Tombstone: payload == ""}
	t.partitions[partition] = append(t.partitions[partition], message)
	t.ends[partition]++
}

func (t *Topic) grow(partitions int) {
	for len(t.ends) < partitions {
		t.partitions, t.ends = append(t.partitions, nil), append(t.ends, 0)
	}
}

// Compact leaves the last record of each key.
func (t *Topic) Compact() {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for i, messages := range t.partitions {
		last := map[string]int64{}
		for _, message := range messages {
			last[string(message.Key)] = message.Offset
		}
		t.partitions[i] = slices.DeleteFunc(messages, func(m record.Message) bool { return last[string(m.Key)] != m.Offset })
	}
}

// Counts says how often the topic's ends have been asked for, and how often a partition has been opened.
func (t *Topic) Counts() (questions, opens int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.questions, t.opens
}

// Table gives a new copy of the table that the topic holds, in a format.
func (t *Topic) Table(schema *table.Schema, formatName string) *table.Shared {
	newDecoder, err := formats.New(format.Options{Name: formatName}, schema.Paths)
	if err != nil {
		panic(err)
	}
	return table.New(table.Source{Alias: "r", Schema: schema, NewDisk: t.NewDisk, Log: slog.New(slog.DiscardHandler), NewLog: func() table.Log {
		return &log{Topic: t, decoder: newDecoder(), width: len(schema.Paths), next: map[int32]int64{}}
	}})
}

// Reading is slower than asking for the ends, so a task that did not wait for it would miss rows.
const (
	askTime  = time.Millisecond
	readTime = 300 * time.Millisecond
)

type log struct {
	*Topic
	source.Log // for the methods that a table never calls
	decoder    format.Decoder
	width      int
	next       map[int32]int64
}

func (l *log) Ends(ctx context.Context, _ int) ([]int64, error) {
	l.mutex.Lock()
	l.grow(1)
	l.questions++
	ends := slices.Clone(l.ends)
	l.mutex.Unlock()
	return ends, retry.Sleep(ctx, askTime)
}

func (l *log) Locate(_ context.Context, partition record.InputPartition, _ value.Time) (source.Extent, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.opens++
	return source.Extent{End: l.ends[partition.Partition]}, nil
}

func (l *log) Open(partition record.InputPartition, offset int64, _ string) {
	l.next[partition.Partition] = offset
}

func (l *log) Next(ctx context.Context, wanted []record.InputPartition, wait time.Duration) (*source.Chunk, error) {
	for _, partition := range wanted {
		if chunk := l.fetch(partition); chunk != nil {
			if err := retry.Sleep(ctx, readTime); err != nil {
				return nil, err
			}
			return chunk, l.decoder.Decode(ctx, &chunk.Events)
		}
	}
	return nil, retry.Sleep(ctx, max(wait, l.IdleWait))
}

func (l *log) fetch(partition record.InputPartition) *source.Chunk {
	const most = 1024
	l.mutex.Lock()
	defer l.mutex.Unlock()
	next, messages := l.next[partition.Partition], l.partitions[partition.Partition]
	first, _ := slices.BinarySearchFunc(messages, next, func(m record.Message, offset int64) int { return int(m.Offset - offset) })
	if messages = slices.Clone(messages[first:min(first+most, len(messages))]); len(messages) == 0 {
		return nil
	}
	chunk := &source.Chunk{Partition: partition, Next: messages[len(messages)-1].Offset + 1, End: l.ends[partition.Partition]}
	chunk.Events, chunk.Gap = record.Events{Messages: messages, Width: l.width}, chunk.Next-next > int64(len(messages))
	l.next[partition.Partition] = chunk.Next
	return chunk
}

func (*log) Close() {}
