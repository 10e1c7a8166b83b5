package app

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/source/kafka"
	"tidemark/internal/value"
)

const (
	// maxCopiedBytes bounds the copy of one input. A partition that has used its part of that is cut short.
	maxCopiedBytes = 256 << 20
	copiedChunk    = 1024
)

// logCopy is the last records of some inputs, not decoded.
type logCopy struct {
	inputs map[string][]*partitionCopy
	topics record.TopicNumbers
}

type partitionCopy struct {
	id       record.InputPartition
	extent   source.Extent
	messages []record.Message
	room     int // in bytes
}

// copyLog copies about so many records of each of a plan's inputs.
func copyLog(ctx context.Context, log *kafka.Log, p *plan.Plan, records int64) (*logCopy, error) {
	partitions, err := log.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	counts := make([]int, len(p.Inputs))
	for _, id := range partitions {
		counts[id.Input]++
	}
	copied, unread := &logCopy{inputs: map[string][]*partitionCopy{}, topics: log.Topics()}, map[record.InputPartition]*partitionCopy{}
	for _, id := range partitions {
		now, among := value.TimeOf(time.Now()), int64(counts[id.Input])
		part := &partitionCopy{id: id, room: maxCopiedBytes / int(among)}
		if part.extent, err = (lastRecords{log, (records + among - 1) / among}).Locate(ctx, id, value.Beginning); err != nil {
			return nil, err
		}
		alias := p.Inputs[id.Input].Alias
		copied.inputs[alias] = append(copied.inputs[alias], part)
		if part.extent.At = now; part.extent.Start < part.extent.End {
			log.Open(id, part.extent.Start, part.extent.Identity)
			unread[id] = part
		}
	}
	for len(unread) > 0 {
		chunk, err := log.Next(ctx, slices.Collect(maps.Keys(unread)), time.Second)
		if err != nil {
			return nil, err
		}
		if chunk == nil {
			continue
		}
		if part := unread[chunk.Partition]; part.take(chunk) {
			delete(unread, part.id)
		}
	}
	return copied, nil
}

// take copies and releases a chunk, and reports whether the partition is done.
func (c *partitionCopy) take(chunk *source.Chunk) bool {
	if chunk.Release != nil {
		defer chunk.Release()
	}
	var headers value.Arena
	for _, message := range chunk.Events.Messages {
		if message.Offset >= c.extent.End {
			break
		}
		if c.room <= 0 { // the log goes on, so the partition was not quiet after this
			c.extent.End, c.extent.At = message.Offset, max(message.Stamp, value.UnixEpoch)
			return true
		}
		message.Payload, message.Key, message.Headers = bytes.Clone(message.Payload), bytes.Clone(message.Key), headers.Clone(message.Headers)
		c.messages, c.room = append(c.messages, message), c.room-len(message.Payload)-len(message.Key)-message.Headers.Size()
	}
	return chunk.Next >= c.extent.End
}

// open gives the copy as the log of a plan's inputs.
func (c *logCopy) open(p *plan.Plan, inputs []kafka.Input) source.Log {
	log := &copiedLog{inputs: inputs, topics: c.topics, parts: map[record.InputPartition]*partitionCopy{}}
	for i, input := range p.Inputs {
		log.decoders = append(log.decoders, inputs[i].NewDecoder())
		for _, whole := range c.inputs[input.Alias] {
			part := *whole
			part.id.Input = i
			log.ids, log.parts[part.id] = append(log.ids, part.id), &part
		}
	}
	return log
}

// copiedLog is one reading of a logCopy. Its partitions' messages are those still to be read.
type copiedLog struct {
	inputs   []kafka.Input
	topics   record.TopicNumbers
	decoders []format.Decoder
	ids      []record.InputPartition
	parts    map[record.InputPartition]*partitionCopy
	spare    []record.Events // released memory, which inputs of any format can share
}

func (l *copiedLog) Partitions(context.Context) ([]record.InputPartition, error) {
	return slices.Clone(l.ids), nil
}

func (l *copiedLog) Locate(_ context.Context, id record.InputPartition, _ value.Time) (source.Extent, error) {
	return l.parts[id].extent, nil
}

func (l *copiedLog) Topics() record.TopicNumbers             { return l.topics }
func (*copiedLog) SetTopics(record.TopicNumbers)             {}
func (*copiedLog) Open(record.InputPartition, int64, string) {}
func (*copiedLog) Close()                                    {}

func (l *copiedLog) Next(ctx context.Context, wanted []record.InputPartition, _ time.Duration) (*source.Chunk, error) {
	if len(wanted) == 0 {
		return nil, ctx.Err()
	}
	part := l.parts[wanted[0]]
	chunk := &source.Chunk{Partition: part.id, Next: part.extent.End, End: part.extent.End}
	if last := len(l.spare) - 1; last >= 0 {
		chunk.Events, l.spare = l.spare[last], l.spare[:last]
	}
	chunk.Release = func() { l.spare = append(l.spare, chunk.Events) }
	count := min(len(part.messages), copiedChunk)
	chunk.Events.Messages, chunk.Events.Width = append(chunk.Events.Messages[:0], part.messages[:count]...), l.inputs[part.id.Input].Width
	if part.messages = part.messages[count:]; len(part.messages) > 0 {
		chunk.Next = part.messages[0].Offset
	}
	return chunk, l.decoders[part.id.Input].Decode(ctx, &chunk.Events)
}
