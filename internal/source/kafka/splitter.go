package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/internal/record"
	"tidemark/internal/source"
)

// delivery is what one fetch gave one partition: whole, intact batches, or only where the log ends.
type delivery struct {
	batches []byte
	buffer  *buffer // holds batches
	next    int64
	end     int64
	epoch   source.Epoch
}

// batchSplitter splits one partition's deliveries into chunks. It decompresses a batch only on reaching it.
// One goroutine uses it at a time.
type batchSplitter struct {
	headers    bool
	next       int64 // the offset past the last chunk
	deliveries []delivery
	growth     float64 // by how much the last batch grew in decompression
	stalled    bool    // the next batch is too large to decompress without a permit
	hasPermit  bool    // for the next batch

	// The batch being read, which came from deliveries[0].
	open     records
	openNext int64 // the offset past it
	failure  error // why open.bytes cannot be read
}

func (sp *batchSplitter) empty() bool { return len(sp.deliveries) == 0 }

func (sp *batchSplitter) waitsForPermit() bool {
	return sp.stalled && !sp.hasPermit && len(sp.open.bytes) == 0
}

// split gives the next chunk, and the number of fetched bytes that it was the first to reach. There must be a delivery.
func (sp *batchSplitter) split() (c *chunk, reached int) {
	c = newChunk()
	c.Next, c.Epoch = sp.next, sp.deliveries[0].epoch
	for more := true; more && !sp.empty() && sp.deliveries[0].epoch == c.Epoch; {
		s := &sp.deliveries[0]
		c.End = s.end
		switch {
		case sp.failure != nil:
			if more = false; len(c.Events.Messages) == 0 {
				sp.reportBatch(c)
			}
		case len(sp.open.bytes) > 0:
			if more = !c.full(); more {
				sp.readRecords(c)
			}
		case len(s.batches) > 0:
			if more = c.takesMore(s.buffer) && !sp.waitsForPermit(); more {
				c.Gap = c.Gap || batch(s.batches).lacksRecords(sp.openNext)
				reached += sp.openBatch(s, c.Next)
			}
		default:
			c.Next = max(c.Next, s.next)
			sp.dropDelivery()
		}
	}
	sp.next = c.Next
	return c, reached
}

// lacksRecords reports whether records may have been removed from the batch, or between an offset and its start.
func (b batch) lacksRecords(from int64) bool {
	return b.legacy() || b.baseOffset() > from || int64(b.count()) < b.nextOffset()-b.baseOffset()
}

func (sp *batchSplitter) readRecords(c *chunk) {
	c.hold(sp.open.buffer)
	sp.failure = sp.open.read(c, sp.openNext, sp.headers)
	if len(sp.open.bytes) == 0 {
		sp.closeBatch()
	}
}

// openBatch takes the delivery's first batch, and gives its size, or 0 if it must be opened again.
func (sp *batchSplitter) openBatch(s *delivery, from int64) int {
	size := batch(s.batches).size()
	b := batch(s.batches[:size])
	sp.openNext = b.nextOffset()
	switch {
	case b.legacy():
		sp.open, sp.failure = legacyRecords(b)
	case !b.has(controlBit) && b.count() > 0:
		sp.open, sp.failure = sp.recordsOf(b, s.buffer)
	}
	hadPermit := sp.hasPermit
	sp.hasPermit, sp.stalled = false, errors.Is(sp.failure, errNeedsPermit)
	if sp.stalled {
		sp.failure = nil
	} else if hadPermit && sp.failure == nil && memoryIsTight(0) {
		sp.stalled = sp.open.keepPiece(from, 4*allowance())
	}
	if sp.stalled {
		return 0
	}
	if sp.failure != nil {
		sp.open = records{bytes: b, buffer: s.buffer.share(), baseOffset: b.baseOffset()}
	}
	if len(sp.open.bytes) == 0 {
		sp.closeBatch()
	}
	if s.batches = s.batches[size:]; len(s.batches) == 0 {
		s.buffer.release()
		s.batches, s.buffer = nil, nil
	}
	return size
}

func (sp *batchSplitter) recordsOf(b batch, holder *buffer) (records, error) {
	r := records{bytes: b[headerSize:], baseOffset: b.baseOffset(), baseTimestamp: b.baseTimestamp()}
	if b.has(appendTimeBit) {
		r.brokerStamped, r.baseTimestamp = true, b.maxTimestamp()
	}
	codec := kgo.CompressionCodecType(b[flagsAt] & codecMask)
	if codec == kgo.CodecNone {
		r.buffer = holder.share()
		return r, nil
	}
	const margin, mostGrowth = 1.05, 64 // one extreme batch must not make the next buffer huge
	compressed := float64(len(r.bytes) + 1)
	decompressed, size, err := decompress(codec, r.bytes, int(compressed*max(sp.growth, 1)*margin), sp.hasPermit)
	if err != nil {
		return records{}, err
	}
	sp.growth = min(float64(size)/compressed, mostGrowth)
	r.bytes, r.buffer = decompressed.bytes[:size], decompressed
	return r, nil
}

// reportBatch gives the unreadable rest of a batch as one bad message, so that it is kept and the job goes on.
func (sp *batchSplitter) reportBatch(c *chunk) {
	if first := max(c.Next, sp.open.baseOffset); first < sp.openNext {
		c.hold(sp.open.buffer)
		c.Events.Messages = append(c.Events.Messages, record.Message{
			Offset: first, Stamp: record.NoStamp, Payload: sp.open.bytes,
			Err: fmt.Errorf("the record batch with offsets %d to %d cannot be read: %w", first, sp.openNext-1, sp.failure),
		})
		c.Next, c.broken = sp.openNext, true
	}
	sp.closeBatch()
}

func (sp *batchSplitter) closeBatch() {
	sp.open.buffer.release()
	sp.open, sp.failure = records{}, nil
}

func (sp *batchSplitter) dropDelivery() {
	sp.deliveries[0].buffer.release()
	sp.deliveries[0] = delivery{}
	sp.deliveries = sp.deliveries[1:]
}

func (sp *batchSplitter) discard() {
	sp.closeBatch()
	for !sp.empty() {
		sp.dropDelivery()
	}
}
