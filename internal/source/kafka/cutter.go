package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/record"
	"tidemark/internal/source"
)

// segment is what one fetch gave one partition: whole, intact batches, or only news of the log's end.
type segment struct {
	batches []byte
	buffer  *buffer // holds batches
	next    int64
	end     int64
	epoch   source.Epoch
}

// cutter cuts one partition's segments into chunks. It decompresses a batch only on reaching it.
// One goroutine uses it at a time.
type cutter struct {
	headers  bool
	next     int64 // the offset past the last chunk
	segments []segment
	growth   float64 // by how much the last batch expanded
	stalled  bool    // the next batch is too large to decompress without a turn
	hasTurn  bool    // for the next batch

	// The batch being read, which came from segments[0].
	open     records
	openNext int64 // the offset past it
	failure  error // why open.bytes cannot be read
}

func (k *cutter) empty() bool { return len(k.segments) == 0 }

func (k *cutter) waitsForTurn() bool {
	return k.stalled && !k.hasTurn && len(k.open.bytes) == 0
}

// cut gives the next chunk, and the number of fetched bytes that it was the first to reach. There must be a segment.
func (k *cutter) cut() (c *chunk, reached int) {
	c = newChunk()
	c.Next, c.Epoch = k.next, k.segments[0].epoch
	for more := true; more && !k.empty() && k.segments[0].epoch == c.Epoch; {
		s := &k.segments[0]
		c.End = s.end
		switch {
		case k.failure != nil:
			if more = false; len(c.Events.Messages) == 0 {
				k.reportBatch(c)
			}
		case len(k.open.bytes) > 0:
			if more = !c.full(); more {
				k.readRecords(c)
			}
		case len(s.batches) > 0:
			if more = c.takesMore(s.buffer) && !k.waitsForTurn(); more {
				reached += k.openBatch(s, c.Next)
			}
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
	k.failure = k.open.read(c, k.openNext, k.headers)
	if len(k.open.bytes) == 0 {
		k.closeBatch()
	}
}

// openBatch takes the segment's first batch, and gives its size, or 0 if it must be opened again.
func (k *cutter) openBatch(s *segment, from int64) int {
	size := batch(s.batches).size()
	b := batch(s.batches[:size])
	k.openNext = b.nextOffset()
	switch {
	case b.legacy():
		k.open, k.failure = legacyRecords(b)
	case !b.has(controlBit) && b.count() > 0:
		k.open, k.failure = k.recordsOf(b, s.buffer)
	}
	hadTurn := k.hasTurn
	k.hasTurn, k.stalled = false, errors.Is(k.failure, errCrowded)
	if k.stalled {
		k.failure = nil
	} else if hadTurn && k.failure == nil && crowded(0) {
		k.stalled = k.open.keepPiece(from, 4*allowance())
	}
	if k.stalled {
		return 0
	}
	if k.failure != nil {
		k.open = records{bytes: b, buffer: s.buffer.share(), baseOffset: b.baseOffset()}
	}
	if len(k.open.bytes) == 0 {
		k.closeBatch()
	}
	if s.batches = s.batches[size:]; len(s.batches) == 0 {
		s.buffer.release()
		s.batches, s.buffer = nil, nil
	}
	return size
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
	const margin, mostGrowth = 1.05, 64 // one freak must not make the next buffer huge
	compressed := float64(len(r.bytes) + 1)
	expanded, size, err := expand(codec, r.bytes, int(compressed*max(k.growth, 1)*margin), k.hasTurn)
	if err != nil {
		return records{}, err
	}
	k.growth = min(float64(size)/compressed, mostGrowth)
	r.bytes, r.buffer = expanded.bytes[:size], expanded
	return r, nil
}

// reportBatch gives the unreadable rest of a batch as one bad message, so that it is kept and the job goes on.
func (k *cutter) reportBatch(c *chunk) {
	if first := max(c.Next, k.open.baseOffset); first < k.openNext {
		c.hold(k.open.buffer)
		c.Events.Messages = append(c.Events.Messages, record.Message{
			Offset: first, Stamp: record.NoStamp, Payload: k.open.bytes,
			Err: fmt.Errorf("the record batch with offsets %d to %d cannot be read: %w", first, k.openNext-1, k.failure),
		})
		c.Next, c.broken = k.openNext, true
	}
	k.closeBatch()
}

func (k *cutter) closeBatch() {
	k.open.buffer.release()
	k.open, k.failure = records{}, nil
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
