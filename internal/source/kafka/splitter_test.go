package kafka

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/record"
)

// encodeBatch has kmsg encode a batch whose records are stamped 1000, 1001 and so on.
func encodeBatch(base int64, attributes int16, edit func(*kmsg.RecordBatch), values ...string) []byte {
	b := kmsg.RecordBatch{
		FirstOffset: base, Magic: 2, Attributes: attributes, LastOffsetDelta: int32(len(values) - 1),
		FirstTimestamp: 1000, MaxTimestamp: 9000, NumRecords: int32(len(values)),
	}
	for i, text := range values {
		body := (&kmsg.Record{OffsetDelta: int32(i), TimestampDelta64: int64(i), Value: []byte(text)}).AppendTo(nil)[1:]
		b.Records = append(binary.AppendVarint(b.Records, int64(len(body))), body...)
	}
	if edit != nil {
		edit(&b)
	}
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-lengthEnd))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[attributesAt:], castagnoli))
	return encoded
}

func compressedBy(codec kgo.CompressionCodec) func(*kmsg.RecordBatch) {
	compressor, _ := kgo.DefaultCompressor(codec)
	return func(b *kmsg.RecordBatch) {
		if compressor != nil {
			records, kind := compressor.Compress(new(bytes.Buffer), b.Records)
			b.Records, b.Attributes = records, b.Attributes|int16(kind)
		}
	}
}

// splitAll passes fetched bytes through validation and the splitter, and gives the next offset.
func splitAll(sp *batchSplitter, data []byte, each func(*chunk)) int64 {
	held := newBuffer(len(data))
	data = append(held.bytes[:0], data...)
	found := validateBatches(data, sp.next, nil)
	sp.deliveries = append(sp.deliveries, delivery{batches: data[:found.whole], buffer: held, next: found.next})
	for !sp.empty() {
		c, _ := sp.split()
		each(c)
		c.release()
	}
	return sp.next
}

func describe(data []byte, from int64) string {
	var text strings.Builder
	next := splitAll(&batchSplitter{next: from}, data, func(c *chunk) {
		for _, m := range c.Events.Messages {
			switch {
			case m.Err != nil:
				fmt.Fprintf(&text, "%d:bad ", m.Offset)
			case m.Stamp == record.NoStamp:
				fmt.Fprintf(&text, "%d:%s ", m.Offset, m.Payload)
			default:
				fmt.Fprintf(&text, "%d:%s@%d%s ", m.Offset, m.Payload, m.Stamp.Go().UnixMilli(), map[bool]string{true: "!"}[m.BrokerStamped])
			}
		}
	})
	return fmt.Sprint(text.String(), "-> ", next)
}

func legacyMessage(offset int64, text string) []byte {
	encoded := (&kmsg.MessageV1{Offset: offset, Magic: 1, Attributes: appendTimeBit, Timestamp: 77, Value: []byte(text)}).AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-lengthEnd))
	binary.BigEndian.PutUint32(encoded[lengthEnd:], crc32.ChecksumIEEE(encoded[magicAt:]))
	return encoded
}

func TestBatchesOfEveryShape(t *testing.T) {
	ab, last := encodeBatch(0, 0, nil, "a", "b"), encodeBatch(9, 0, nil, "z")
	checkedLZ4 := func(b *kmsg.RecordBatch) {
		var out bytes.Buffer
		writer := lz4.NewWriter(&out)
		check(t, writer.Apply(lz4.BlockChecksumOption(true), lz4.SizeOption(uint64(len(b.Records)))))
		_, err := writer.Write(b.Records)
		check(t, err)
		check(t, writer.Close())
		b.Records = out.Bytes()
	}
	for name, test := range map[string]struct {
		data []byte
		from int64
		want string
	}{
		"from the middle": {ab, 1, "1:b@1001 -> 2"},
		"cut short":       {slices.Concat(ab, last[:len(last)-1]), 0, "0:a@1000 1:b@1001 -> 2"},
		"cut in a header": {slices.Concat(ab, last[:5]), 0, "0:a@1000 1:b@1001 -> 2"},
		"append time":     {encodeBatch(0, appendTimeBit, nil, "a", "b"), 0, "0:a@9000! 1:b@9000! -> 2"},
		"no stamp":        {encodeBatch(0, 0, func(b *kmsg.RecordBatch) { b.FirstTimestamp = -1 }, "a"), 0, "0:a -> 1"},
		"nanoseconds":     {encodeBatch(0, 0, func(b *kmsg.RecordBatch) { b.FirstTimestamp = 1.8e18 }, "a"), 0, "0:a@253402300799999 -> 1"},
		"tail compacted":  {encodeBatch(0, 0, func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 6 }, "a"), 0, "0:a@1000 -> 7"},
		"all compacted":   {encodeBatch(3, int16(kgo.CodecLz4), func(b *kmsg.RecordBatch) { b.LastOffsetDelta = 6 }), 0, "-> 10"},
		"marker":          {encodeBatch(4, txnBit|controlBit, nil, "m"), 4, "-> 5"},
		"old format":      {slices.Concat(legacyMessage(3, "a"), legacyMessage(4, "b"), last), 4, "4:b@77! 9:z@1000 -> 10"},
		"Java's snappy": {encodeBatch(0, int16(kgo.CodecSnappy), func(b *kmsg.RecordBatch) { b.Records = xerial.Encode(nil, b.Records) }, "a"),
			0, "0:a@1000 -> 1"},
		"lz4 with extras":   {encodeBatch(0, int16(kgo.CodecLz4), checkedLZ4, "a"), 0, "0:a@1000 -> 1"},
		"not really gzip":   {slices.Concat(ab, encodeBatch(2, int16(kgo.CodecGzip), nil, "c", "d"), last), 1, "1:b@1001 2:bad 9:z@1000 -> 10"},
		"unknown codec":     {encodeBatch(0, 7, nil, "a"), 0, "0:bad -> 1"},
		"expands too far":   {slices.Concat(encodeBatch(0, 0, compressedBy(kgo.ZstdCompression()), strings.Repeat("x", maxDecompressed)), last), 0, "0:bad 9:z@1000 -> 10"},
		"malformed records": {encodeBatch(0, 0, func(b *kmsg.RecordBatch) { b.Records = b.Records[:len(b.Records)-1] }, "a", "b"), 0, "0:a@1000 1:bad -> 2"},
	} {
		if got := describe(test.data, test.from); got != test.want {
			t.Errorf("%s: got %.100s, want %s", name, got, test.want)
		}
	}
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// TestDecompressFromAnyGuess includes zstd as Java writes it: a stream that does not state its size.
func TestDecompressFromAnyGuess(t *testing.T) {
	for _, plain := range []string{strings.Repeat("several blocks ", 20_000), strings.Join(numbered(3000, 50), "")} {
		var stream bytes.Buffer
		writer, err := zstd.NewWriter(&stream)
		check(t, err)
		_, err = writer.Write([]byte(plain))
		check(t, errors.Join(err, writer.Close()))
		batches := []kmsg.RecordBatch{{Attributes: int16(kgo.CodecZstd), Records: stream.Bytes()}}
		for _, codec := range codecs {
			b := kmsg.RecordBatch{Records: []byte(plain)}
			if compressedBy(codec)(&b); b.Attributes != 0 {
				batches = append(batches, b)
			}
		}
		for _, b := range batches {
			for guess := 1; guess < 2*len(plain); guess += guess/2 + 1000 {
				out, n, err := decompress(kgo.CompressionCodecType(b.Attributes), b.Records, guess, true)
				if err != nil || string(out.bytes[:n]) != plain {
					t.Fatalf("codec %d, guessing %d: %d bytes, %v", b.Attributes, guess, n, err)
				}
				out.release()
			}
		}
	}
}

// FuzzRecords puts any bytes in an intact batch: chunks must still move forward through its offsets.
func FuzzRecords(f *testing.F) {
	for _, codec := range codecs {
		seed := encodeBatch(0, 0, compressedBy(codec), numbered(3, 50)...)
		f.Add(seed[flagsAt], seed[headerSize:])
	}
	f.Fuzz(func(t *testing.T, flags byte, records []byte) {
		data := encodeBatch(10, int16(flags), func(b *kmsg.RecordBatch) { b.Records = records }, "", "", "")
		next := int64(10)
		end := splitAll(&batchSplitter{next: next, headers: true}, data, func(c *chunk) {
			for _, m := range c.Events.Messages {
				if m.Offset < next {
					t.Fatalf("offset %d after %d", m.Offset, next)
				}
				next = m.Offset + 1
			}
		})
		if end != 13 {
			t.Fatalf("ended at %d", end)
		}
	})
}

// FuzzReply compares our reading of a fetch response with kmsg's.
func FuzzReply(f *testing.F) {
	partition := kmsg.NewFetchResponseTopicPartition()
	partition.Partition, partition.HighWatermark, partition.RecordBatches = 3, 300, bytes.Repeat([]byte("x"), 200)
	partition.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{{ProducerID: 1, FirstOffset: 2}}
	partition.CurrentLeader.LeaderID = 5 // a tagged field
	topic := kmsg.FetchResponseTopic{Topic: "in", Partitions: []kmsg.FetchResponseTopicPartition{partition, {ErrorCode: -1}}}
	for version := int16(oldestFetch); version <= fetchByID; version++ {
		f.Add(version, (&kmsg.FetchResponse{Version: version, ThrottleMillis: 9, Topics: []kmsg.FetchResponseTopic{topic, topic}}).AppendTo(nil))
	}
	read := func(version int16, body []byte) (*fetchResponse, error) {
		header := make([]byte, 4)
		if version >= flexibleFetch {
			header = append(header, 0)
		}
		size := binary.BigEndian.AppendUint32(nil, uint32(len(header)+len(body)))
		return readResponse(bufio.NewReaderSize(bytes.NewReader(slices.Concat(size, header, body)), 1<<16), version)
	}
	f.Fuzz(func(t *testing.T, version int16, body []byte) {
		version = min(max(version, oldestFetch), fetchByID)
		got, _ := read(version, body)
		got.release()
		theirs := kmsg.FetchResponse{Version: version}
		if theirs.ReadFrom(body) != nil {
			return
		}
		got, err := read(version, theirs.AppendTo(nil))
		check(t, err)
		defer got.release()
		have, want := fmt.Sprint(got.throttle, got.code), fmt.Sprint(theirs.ThrottleMillis, theirs.ErrorCode)
		for _, p := range got.parts {
			have += fmt.Sprint(p.partition, p.code, p.high, p.stable, len(p.aborted), string(p.batches))
		}
		for _, topic := range theirs.Topics {
			for _, p := range topic.Partitions {
				want += fmt.Sprint(p.Partition, p.ErrorCode, p.HighWatermark, p.LastStableOffset, len(p.AbortedTransactions), string(p.RecordBatches))
			}
		}
		if have != want {
			t.Fatalf("got %s, want %s", have, want)
		}
	})
}

// BenchmarkSplit measures all that a fetched record costs before its decoder: a copy, the CRC, decompression and parsing.
func BenchmarkSplit(b *testing.B) {
	for name, codec := range codecs {
		b.Run(name, func(b *testing.B) {
			const records = 4000
			data, sp := encodeBatch(0, 0, compressedBy(codec), numbered(records, 190)...), new(batchSplitter)
			b.ReportAllocs()
			for b.Loop() {
				sp.next = 0
				splitAll(sp, data, func(*chunk) {})
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*records), "ns/record")
		})
	}
}
