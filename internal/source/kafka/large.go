package kafka

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"sync"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/record"
)

// Reading ahead is bounded in fetched bytes, but 29 KB can decompress to 6 MB, and those decode to 72 MB. So the
// workers leave alone whatever would take more than its share of memory, and Next does it when the task asks
// for that very partition. That takes one of the process's few permits, which the task holds until it releases the chunk.
//
// For example, under a limit of 200 MiB, 16 tasks each fetch 30 such records. The workers stop at the first of
// each. One task takes the permit, decompresses and decodes one record and feeds it to its engine; then the next does.
// None of this changes what a record decodes to.

// memoryLimit is the garbage collector's, which follows the job's.
var memoryLimit = func() int64 { return debug.SetMemoryLimit(-1) }

// allowance is how many bytes of values a chunk may take without a permit. Together they get an eighth of the limit.
func allowance() int {
	return int(min(memoryLimit()/8/max(openPartitions.Load(), allChunksAhead), format.MaxMessageBytes))
}

// memoryIsTight reports whether buffers would take too much of the limit with that many bytes more.
func memoryIsTight(more int) bool { return bytesInUse.Load()+int64(more) > memoryLimit()/5 }

// permits is a semaphore with one permit, and another for each gigabyte of the limit: a large record may need a sixth of one.
var permits = sync.OnceValue(func() chan struct{} { return make(chan struct{}, 1+min(memoryLimit()>>30, 64)) })

const (
	// permitWait is how long Next waits for a permit before it lets the task do its other work.
	permitWait = time.Second
	// longestPermit keeps a task that is stuck with a chunk, as on a row that it cannot write, from stopping the others.
	longestPermit = 30 * time.Second
)

// takePermit gives a function that releases the permit, or nil if none came. The caller holds l.mu, which is unlocked meanwhile.
func (l *Log) takePermit(ctx context.Context) (end func()) {
	l.mu.Unlock()
	defer l.mu.Lock()
	select {
	case permits() <- struct{}{}:
		collectGarbage()
		leave := sync.OnceFunc(func() { <-permits() })
		timer := time.AfterFunc(longestPermit, leave)
		return func() { timer.Stop(); leave() }
	case <-time.After(permitWait):
		signal(l.wake) // so that Next tries again
	case <-ctx.Done():
	}
	return nil
}

// collectGarbage frees what earlier large records have left, since a large record allocates faster than the collector reacts.
func collectGarbage() {
	heap := [1]metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	if metrics.Read(heap[:]); heap[0].Value.Uint64() > uint64(memoryLimit()/3) {
		runtime.GC()
	}
}

// finishLarge does whatever the workers have left undone for the partition's next chunk. The caller holds l.mu.
func (l *Log) finishLarge(ctx context.Context, pr *partitionReader) {
	if len(pr.chunks) == 0 && !pr.splitting && pr.splitter.waitsForPermit() {
		end := l.takePermit(ctx)
		if end == nil {
			return
		}
		pr.splitting, pr.splitter.hasPermit = true, true
		c := pr.split()
		c.releasePermit, c.deferred = end, true
	}
	if len(pr.chunks) == 0 || !pr.chunks[0].deferred {
		return
	}
	c := pr.chunks[0]
	if !c.large {
		l.decode(ctx, pr, c)
	}
	if c.large && c.releasePermit == nil {
		c.releasePermit = l.takePermit(ctx)
	}
	if c.large && c.releasePermit != nil {
		l.decode(ctx, pr, c)
	}
}

// splitAfter leaves a chunk with the messages that were decoded, of all that it had, and gives a chunk of the others.
func (c *chunk) splitAfter(all []record.Message) *chunk {
	others := all[len(c.Events.Messages):]
	rest := newChunk()
	rest.Partition, rest.Next, rest.End, rest.deferred = c.Partition, c.Next, c.End, true
	rest.Events.Messages = append(rest.Events.Messages, others...)
	for _, b := range c.buffers {
		rest.hold(b)
	}
	c.Next, c.fields = others[0].Offset, nil // the headers of both point into the fields
	return rest
}

// decode decodes as much of a partition's chunk as its allowance holds, or the one message that makes it large.
// What remains is deferred to Next. The caller holds l.mu, which is unlocked meanwhile.
func (l *Log) decode(ctx context.Context, pr *partitionReader, c *chunk) {
	input, idle, all := &l.inputs[c.Partition.Input], &l.decoders[c.Partition.Input], c.Events.Messages
	c.Events.Width, c.Events.Allowance, c.deferred = input.Width, allowance(), false
	if input.NewDecoder == nil || c.broken || len(all) == 0 {
		c.decoded = true
		return
	}
	if c.large {
		c.Events.Messages, c.Events.Allowance = all[:1], 0
		idle = new([]format.Decoder) // a decoder would keep the memory that it has needed
	}
	var decoder format.Decoder
	if n := len(*idle); n > 0 {
		decoder, *idle = (*idle)[n-1], (*idle)[:n-1]
	} else {
		decoder = input.NewDecoder()
	}
	l.mu.Unlock()
	if err := decoder.Decode(ctx, &c.Events); err != nil {
		l.fail(err)
	}
	l.mu.Lock()
	*idle = append(*idle, decoder)
	switch len(c.Events.Messages) {
	case len(all):
	case 0:
		c.Events.Messages, c.deferred, c.large = all, true, true
		return
	default:
		pr.chunks = slices.Insert(pr.chunks, slices.Index(pr.chunks, c)+1, c.splitAfter(all))
	}
	c.decoded = true
}

// keepPiece cuts the open batch down to the records from an offset that fit a size, or to the first of them, so
// that a partition which is not being read holds little. It reports whether more follow, for which the batch must be
// decompressed again.
func (r *records) keepPiece(from int64, size int) (more bool) {
	start, end := 0, 0
	for end < len(r.bytes) {
		record, after := bytesAt(r.bytes, end)
		_, i := varintAt(record, 1)
		offsetDelta, i := varintAt(record, i)
		if i > len(record) {
			return false // reading will report it
		}
		if r.baseOffset+offsetDelta < from {
			start = after
		} else if end > start && after-start > size {
			break
		}
		end = after
	}
	more, r.bytes = end < len(r.bytes), r.bytes[start:end]
	if len(r.bytes) < len(r.buffer.bytes)/2 {
		piece := newBuffer(len(r.bytes))
		r.bytes = append(piece.bytes[:0], r.bytes...)
		r.buffer.release()
		r.buffer = piece
	}
	return more
}
