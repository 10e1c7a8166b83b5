package kafka

import (
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/source"
	"tidemark/internal/value"
)

// A chunk's bytes, messages and rows together fit in a core's second-level cache.
const (
	chunkMessages = 1024
	chunkBytes    = 256 << 10
)

// segment is what one fetch gave one lane: whole, intact batches, or only news of the log's end.
type segment struct {
	batches []byte
	buffer  *buffer // holds batches
	next    int64
	end     int64
}

// chunk is a source.Chunk with what it takes to reuse it.
type chunk struct {
	source.Chunk
	buffers []*buffer
	fields  []value.Field // of the messages' headers
	size    int           // bytes of records
	broken  bool          // its one message stands for a batch that cannot be read
	decoded bool          // guarded by Log.mu
}

var chunkPool sync.Pool

func newChunk() *chunk {
	c, _ := chunkPool.Get().(*chunk)
	if c == nil {
		c = new(chunk)
		c.Events.Messages = make([]value.Message, 0, chunkMessages)
		c.Release = c.release
	}
	return c
}

func (c *chunk) release() {
	for _, b := range c.buffers {
		b.release()
	}
	clear(c.buffers)
	*c = chunk{
		Chunk:   source.Chunk{Events: value.Events{Messages: c.Events.Messages[:0], Values: c.Events.Values[:0], Scratch: c.Events.Scratch}, Release: c.Release},
		buffers: c.buffers[:0], fields: c.fields[:0],
	}
	chunkPool.Put(c)
}

// hold keeps a buffer for as long as the chunk.
func (c *chunk) hold(b *buffer) {
	if n := len(c.buffers); n == 0 || c.buffers[n-1] != b {
		c.buffers = append(c.buffers, b.share())
	}
}

// cutter cuts one lane's segments into chunks. It decompresses a batch only on reaching it.
// One goroutine uses it at a time.
type cutter struct {
	headers  bool
	next     int64 // the offset past the last chunk
	segments []segment
	batch    batch   // the one being read, in segments[0]
	open     records // its unread records
	failure  error   // why they cannot be read
	growth   float64 // by how much the last batch expanded
}

func (k *cutter) empty() bool { return len(k.segments) == 0 }

// cut gives the next chunk, and the number of fetched bytes that it was the first to reach. There must be a segment.
func (k *cutter) cut() (c *chunk, reached int) {
	c = newChunk()
	c.Next = k.next
	for !k.empty() && !c.broken {
		s := &k.segments[0]
		c.End = s.end
		full := len(c.Events.Messages) == chunkMessages || c.size >= chunkBytes
		if k.failure != nil && len(c.Events.Messages) > 0 || full && (k.batch != nil || len(s.batches) > 0) {
			break
		}
		switch {
		case k.failure != nil:
			k.reportBatch(c)
		case len(k.open.bytes) > 0:
			k.readRecords(c)
		case len(s.batches) > 0:
			reached += k.openBatch(s)
		default:
			c.Next = max(c.Next, s.next)
			k.dropSegment()
		}
	}
	k.next = c.Next
	return c, reached
}

func (k *cutter) readRecords(c *chunk) {
	c.hold(k.open.buffer)
	k.failure = k.open.read(c, c.Next, k.headers)
	if k.failure == nil && len(k.open.bytes) == 0 {
		k.closeBatch()
	}
}

func (k *cutter) openBatch(s *segment) int {
	b := batch(s.batches[:batch(s.batches).size()])
	s.batches = s.batches[len(b):]
	switch {
	case b.legacy():
		k.batch = b
		k.open, k.failure = legacyRecords(b)
	case !b.has(controlBit) && b.count() > 0:
		k.batch = b
		k.open, k.failure = k.recordsOf(b, s.buffer)
	}
	if k.failure == nil && len(k.open.bytes) == 0 {
		k.closeBatch()
	}
	return len(b)
}

func (k *cutter) recordsOf(b batch, holder *buffer) (records, error) {
	r := records{bytes: b[headerSize:], baseOffset: b.baseOffset(), baseStamp: b.baseStamp()}
	if b.has(appendTimeBit) {
		r.brokerStamped, r.baseStamp = true, b.highestStamp()
	}
	codec := kgo.CompressionCodecType(b[flagsAt] & codecMask)
	if codec == kgo.CodecNone {
		r.buffer = holder.share()
		return r, nil
	}
	const margin = 1.1
	compressed := float64(len(r.bytes) + 1)
	expanded, size, err := expand(codec, r.bytes, int(compressed*max(k.growth, 1)*margin))
	if err != nil {
		return records{}, err
	}
	k.growth = min(float64(size)/compressed, 64) // one freak must not make the next buffer huge
	r.bytes, r.buffer = expanded.bytes[:size], expanded
	return r, nil
}

// reportBatch gives the unreadable rest of a batch as one bad message, so that it is kept and the job goes on.
func (k *cutter) reportBatch(c *chunk) {
	first, next := max(c.Next, k.batch.baseOffset()), k.batch.nextOffset()
	if first < next {
		c.hold(k.segments[0].buffer)
		c.Events.Messages = append(c.Events.Messages, value.Message{
			Offset: first, Stamp: value.NoStamp, Payload: k.batch,
			Err: fmt.Errorf("the record batch with offsets %d to %d cannot be read: %w", first, next-1, k.failure),
		})
		c.Next, c.broken = next, true
	}
	k.closeBatch()
}

func (k *cutter) closeBatch() {
	k.open.buffer.release()
	k.batch, k.open, k.failure = nil, records{}, nil
}

func (k *cutter) dropSegment() {
	k.segments[0].buffer.release()
	k.segments[0] = segment{}
	k.segments = k.segments[1:]
}

func (k *cutter) discard() {
	k.closeBatch()
	for !k.empty() {
		k.dropSegment()
	}
}
