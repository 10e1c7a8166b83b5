package file

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"sync/atomic"

	"tidemark/internal/format"
	"tidemark/internal/invariants"
	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// maxPartition is the highest PartitionId that is taken for a partition's number.
const maxPartition = 1<<16 - 1

// metadataPaths are read after the query's own.
var metadataPaths = [][]string{{format.ArrivalField}, {"PartitionId"}}

var errBadArrival = errors.New("EventEnqueuedUtcTime is not an ISO 8601 datetime")

// block is a piece of a file and the chunks decoded from it, one a partition. It is reused once all are released.
type block struct {
	format.Block
	pass    *pass
	buffer  []byte
	memory  format.Memory
	times   value.TimeParser
	decoded chan struct{} // receives once, when the chunks and err are ready
	err     error

	chunks      []*source.Chunk
	spare       []record.Events // memory for chunks, noted before their reader can reslice it
	byPartition map[int32]*source.Chunk
	current     *source.Chunk // of the last event
	next        int64         // the lowest offset that the next event may have
	partitioned bool          // some event has a PartitionId
	unreleased  atomic.Int32
}

func newBlock(p *pass) *block {
	b := &block{pass: p, decoded: make(chan struct{}, 1), byPartition: map[int32]*source.Chunk{}}
	b.memory.Reset() // which marks it as memory that is reused
	b.Memory, b.Emit = &b.memory, b.add
	return b
}

func (b *block) reset() {
	b.memory.Reset()
	clear(b.byPartition)
	b.chunks = b.chunks[:0]
	b.current, b.next, b.partitioned, b.err = nil, 0, false, nil
}

// add puts an event in the chunk of its partition. A bad event joins the partition of the one before it.
func (b *block) add(offset int64, payload []byte, row []value.Value, err error) {
	stamp, partition := record.NoStamp, b.pass.usualPartition
	if err == nil {
		metadata := row[len(row)-len(metadataPaths):]
		row, partition = row[:len(row)-len(metadata)], 0
		if !metadata[0].IsNull() || !metadata[1].IsNull() {
			stamp, err = arrivalOf(metadata[0])
			partition = b.partitionOf(metadata[1])
		}
	} else if b.current != nil {
		partition = b.current.Partition.Partition
	}
	if b.current == nil || b.current.Partition.Partition != partition {
		b.current = b.chunkOf(partition)
	}
	offset = max(offset, b.next)
	b.next, b.current.Next = offset+1, offset+1

	events := &b.current.Events
	events.Messages = append(events.Messages, record.Message{})
	message := &events.Messages[len(events.Messages)-1]
	message.Offset, message.Payload, message.Stamp, message.BrokerStamped = offset, payload, stamp, stamp != record.NoStamp
	if err != nil {
		message.Err = err
		return
	}
	message.Events = 1
	events.Values = append(events.Values, row...)
	for _, column := range b.pass.times {
		if text := row[column].Text(); text != "" {
			if t, ok := b.times.Parse(text); ok {
				events.Values[len(events.Values)-len(row)+column] = value.Datetime(t)
			}
		}
	}
	for range events.Width - len(row) {
		events.Values = append(events.Values, value.Null)
	}
}

func arrivalOf(v value.Value) (value.Time, error) {
	if v.Kind() == value.KindDatetime {
		return v.Datetime(), nil
	}
	if stamp, ok := value.ParseTime(v.Text()); ok {
		return stamp, nil
	}
	if v.IsNull() || v.Kind() == value.KindText && v.Text() == "" {
		return record.NoStamp, nil
	}
	return record.NoStamp, errBadArrival
}

// partitionOf reads a PartitionId. Anything but a partition's number is the user's own data, and means 0.
func (b *block) partitionOf(v value.Value) int32 {
	number := int64(-1)
	if v.Kind() == value.KindBigint {
		number = v.Bigint()
	} else if v.Kind() == value.KindText {
		if parsed, err := strconv.ParseInt(v.Text(), 10, 32); err == nil {
			number = parsed
		}
	}
	if number < 0 || number > maxPartition {
		return 0
	}
	b.partitioned = true
	return int32(number)
}

func (b *block) chunkOf(partition int32) *source.Chunk {
	chunk := b.byPartition[partition]
	if chunk != nil {
		return chunk
	}
	var reused record.Events
	if last := len(b.spare) - 1; last >= 0 {
		reused, b.spare = b.spare[last], b.spare[:last]
	}
	chunk = &source.Chunk{
		Partition: record.InputPartition{Input: b.pass.input, Partition: partition}, End: math.MaxInt64, Release: b.release,
		Events: record.Events{Messages: reused.Messages[:0], Width: b.pass.width, Values: reused.Values[:0]},
	}
	b.chunks, b.byPartition[partition] = append(b.chunks, chunk), chunk
	return chunk
}

func (b *block) finish() {
	for _, chunk := range slices.Backward(b.chunks) {
		if b.spare = append(b.spare, chunk.Events); b.buffer != nil {
			b.memory.Gather(chunk.Events.Values)
		}
	}
	b.decoded <- struct{}{}
}

func (b *block) release() {
	if b.unreleased.Add(-1) == 0 {
		if invariants.On {
			invariants.Spoil(b.buffer, invariants.JunkByte)
			b.memory.Reset()
		}
		b.pass.recycle(b)
	}
}
