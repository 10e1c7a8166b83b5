package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

var errMalformedRecord = errors.New("a record is malformed")

const latestMilli = int64((value.MaxTime - value.UnixEpoch) / value.Millisecond)

// records is the unread part of one batch, decompressed.
type records struct {
	bytes         []byte
	buffer        *buffer // holds bytes
	baseOffset    int64
	baseTimestamp int64
	brokerStamped bool // baseTimestamp is every record's timestamp
}

// read adds messages to the chunk until it is full or the batch ends, leaving out those before c.Next.
// No record may lie at or past end. A record is
//
//	length, attributes (a byte), timestamp delta, offset delta, key, value, header count, and each header's key and value
//
// where numbers are zigzag varints, and a byte string is its length (-1 for null) and its bytes.
func (r *records) read(c *chunk, end int64, headers bool) error {
	data, messages, from := r.bytes, c.Events.Messages, c.Next
	c.touched += touch(data[:min(len(data), max(chunkBytes-c.size, 0))])
	at := 0
	var err error
	for at < len(data) && len(messages) < chunkMessages && c.size+at < chunkBytes {
		record, after := bytesAt(data, at)
		timestampDelta, i := varintAt(record, 1)
		offsetDelta, i := varintAt(record, i)
		key, i := bytesAt(record, i)
		payload, i := bytesAt(record, i)
		offset := r.baseOffset + offsetDelta
		if i > len(record) || offset >= end {
			err = errMalformedRecord
			break
		}
		at = after
		if offset < from {
			continue
		}
		from = offset + 1
		if r.brokerStamped {
			timestampDelta = 0
		}
		messages = messages[:len(messages)+1]
		m := &messages[len(messages)-1]
		m.Offset, m.Stamp, m.BrokerStamped = offset, timestampOf(r.baseTimestamp+timestampDelta), r.brokerStamped
		m.Key, m.Payload, m.Tombstone = key, payload, payload == nil
		m.Headers, m.Events, m.Err = value.Null, 0, nil
		if headers {
			m.Headers = c.readHeaders(record, i)
		}
	}
	r.bytes, c.Events.Messages, c.Next = data[at:], messages, from
	c.size += at
	return err
}

// touch brings data into this core's cache. Walking the records would wait for one miss at a time,
// since each length leads to the next. Go has no prefetch.
func touch(data []byte) (sum byte) {
	const cacheLine = 64
	for i := 0; i < len(data); i += cacheLine {
		sum += data[i]
	}
	return sum
}

func (c *chunk) readHeaders(record []byte, at int) value.Value {
	first := len(c.fields)
	count, at := varintAt(record, at)
	for ; count > 0; count-- {
		var name, text []byte
		name, at = bytesAt(record, at)
		if text, at = bytesAt(record, at); at > len(record) {
			break
		}
		field := value.Field{Name: value.UnsafeText(name).Text()}
		if text != nil {
			field.Value = value.UnsafeText(text)
		}
		c.fields = append(c.fields, field)
	}
	return value.Record(c.fields[first:len(c.fields):len(c.fields)])
}

// timestampOf keeps a timestamp in the wrong unit from overflowing into a plausible time.
func timestampOf(milli int64) value.Time {
	if milli < 0 {
		return record.NoStamp
	}
	return value.UnixMilli(min(milli, latestMilli))
}

// varintAt gives a number and the position after it. A position past len(data) means failure, and spreads.
func varintAt(data []byte, at int) (int64, int) {
	var n uint64
	for shift := uint(0); at < len(data); shift += 7 {
		b := data[at]
		at++
		n |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return int64(n>>1) ^ -int64(n&1), at
		}
	}
	return 0, len(data) + 1
}

// bytesAt is like varintAt for a byte string, which is nil if null.
func bytesAt(data []byte, at int) ([]byte, int) {
	length, at := varintAt(data, at)
	if length < 0 {
		return nil, at
	}
	if length > int64(len(data)-at) {
		return nil, len(data) + 1
	}
	end := at + int(length)
	return data[at:end:end], end
}

// legacyRecords has franz-go read a message of the formats before Kafka 0.11, and rewrites it in today's.
func legacyRecords(b batch) (records, error) {
	read, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
		&kmsg.FetchResponseTopicPartition{RecordBatches: b}, kgo.DefaultDecompressor(), nil)
	if read.Err != nil {
		return records{}, fmt.Errorf("old message format: %w", read.Err)
	}
	r := records{baseOffset: b.baseOffset()}
	var encoded []byte
	for _, old := range read.Records {
		record := kmsg.Record{OffsetDelta: int32(old.Offset - r.baseOffset), TimestampDelta64: -1, Key: old.Key, Value: old.Value}
		if old.Attrs.TimestampType() >= 0 {
			record.TimestampDelta64 = old.Timestamp.UnixMilli()
		}
		if old.Attrs.TimestampType() == 1 {
			r.brokerStamped, r.baseTimestamp = true, record.TimestampDelta64
		}
		body := record.AppendTo(nil)[1:] // without the length, which is still 0
		encoded = append(binary.AppendVarint(encoded, int64(len(body))), body...)
	}
	r.buffer = newBuffer(len(encoded))
	r.bytes = append(r.buffer.bytes[:0], encoded...)
	return r, nil
}
