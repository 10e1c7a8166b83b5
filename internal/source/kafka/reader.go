package kafka

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// Read-ahead is shared out among the open partitions of the whole process, however many tasks hold them.
const (
	readAhead             = 16 << 20 // past this, a partition is fetched only when it has run out
	smallestFetch         = 32 << 10
	largestFetch          = 1 << 20
	allChunksAhead        = 48
	mostChunksInPartition = 8
)

var openPartitions atomic.Int64

// fetchShare is how many bytes one partition asks for at a time.
func fetchShare() int {
	return min(max(readAhead/2/int(max(openPartitions.Load(), 1)), smallestFetch), largestFetch)
}

// chunksAhead is how many chunks one partition keeps decoded.
func chunksAhead() int {
	return min(max(allChunksAhead/int(max(openPartitions.Load(), 1)), 1), mostChunksInPartition)
}

// partitionReader is an open partition, and the queue between its fetcher and its task.
type partitionReader struct {
	log     *Log
	id      record.InputPartition
	topic   string
	fetcher *fetcher
	closed  atomic.Bool
	queued  atomic.Int64            // fetched bytes that the cutter has not reached
	stocked atomic.Bool             // some of what was fetched has not been handed over
	leader  atomic.Pointer[broker]  // whom to wake when there is room
	news    atomic.Pointer[deposed] // for the next search for its leader

	cursor // belongs to whichever of the fetcher's goroutines holds the partition

	// Guarded by log.mu, except that the cutter belongs to a worker while cutting is set.
	arrived []segment
	cutter  cutter
	cutting bool
	chunks  []*chunk      // in order; any of them may still be in a decoder
	quiet   *source.Chunk // follows everything above

	// Also guarded by log.mu.
	delivered     int64     // the offset past what has arrived
	unprovenSince time.Time // since when it has had neither records nor proof that it is quiet
}

func newPartitionReader(l *Log, id record.InputPartition, offset int64, identity string, epoch source.Epoch) *partitionReader {
	input := l.inputs[id.Input]
	openPartitions.Add(1)
	return &partitionReader{
		log: l, id: id, topic: input.Topic,
		cursor: cursor{next: offset, identity: identity, end: -1, from: leader{epoch: -1}, readEpoch: int32(epoch) - 1},
		cutter: cutter{headers: input.Headers, next: offset}, delivered: offset,
	}
}

// String names the partition in messages.
func (ln *partitionReader) String() string {
	return fmt.Sprintf("topic %q partition %d", ln.topic, ln.id.Partition)
}

// hasRoom never refuses a partition that has run out, so partitions that are held back cannot starve the one that is awaited.
func (ln *partitionReader) hasRoom() bool {
	return !ln.stocked.Load() || ln.queued.Load() < int64(fetchShare()) && bytesInUse.Load() < readAhead
}

// deliver queues what a fetch gave.
func (ln *partitionReader) deliver(s segment) {
	ln.log.mu.Lock()
	defer ln.log.mu.Unlock()
	if ln.closed.Load() {
		s.buffer.release()
		return
	}
	ln.queued.Add(int64(len(s.batches)))
	ln.stocked.Store(true)
	ln.arrived, ln.quiet = append(ln.arrived, s), nil
	ln.delivered, ln.unprovenSince = s.next, time.Time{}
	ln.log.schedule(ln)
}

// deliverQuiet replaces any earlier word that the partition is quiet.
func (ln *partitionReader) deliverQuiet(next int64, epoch source.Epoch, at value.Time) {
	ln.log.mu.Lock()
	defer ln.log.mu.Unlock()
	if next != ln.delivered { // records came while the proof was under way
		return
	}
	ln.unprovenSince = time.Time{}
	ln.quiet = &source.Chunk{Partition: ln.id, Events: record.Events{Width: ln.log.inputs[ln.id.Input].Width}, Next: next, End: next, Epoch: epoch, QuietAt: at}
	signal(ln.log.news)
}

func (ln *partitionReader) fail(err error) {
	if !ln.closed.Load() {
		ln.log.fail(err)
	}
}

func (ln *partitionReader) close() {
	ln.log.mu.Lock()
	ln.closed.Store(true)
	ln.discard()
	ln.log.mu.Unlock()
	openPartitions.Add(-1)
	stopFetching(ln)
}

// The methods below are called with log.mu held.

func (ln *partitionReader) hasBacklog() bool {
	return ln.cutting || len(ln.arrived) > 0 || !ln.cutter.empty()
}

// cut queues the partition's next chunk, not yet decoded, or gives nil if it is closed. It unlocks log.mu meanwhile.
func (ln *partitionReader) cut() *chunk {
	var c *chunk
	if !ln.closed.Load() {
		ln.cutter.segments = append(ln.cutter.segments, ln.arrived...)
		ln.arrived = slices.Delete(ln.arrived, 0, len(ln.arrived))
		ln.log.mu.Unlock()
		var reached int
		c, reached = ln.cutter.cut()
		c.Partition = ln.id
		ln.queued.Add(-int64(reached))
		if leader := ln.leader.Load(); reached > 0 && ln.hasRoom() {
			signal(leader.wake)
		}
		ln.log.mu.Lock()
		ln.chunks = append(ln.chunks, c)
	}
	ln.cutting = false
	if ln.closed.Load() {
		ln.discard()
	}
	ln.log.schedule(ln)
	return c
}

// finish hands on a chunk that a worker is done with.
func (ln *partitionReader) finish(c *chunk) {
	if ln.closed.Load() {
		ln.discard()
	} else if ln.chunks[0] == c {
		signal(ln.log.news)
	}
}

func (ln *partitionReader) take() *source.Chunk {
	if len(ln.chunks) == 0 {
		quiet := ln.quiet
		if quiet == nil || ln.hasBacklog() {
			return nil
		}
		ln.quiet = nil
		return quiet
	}
	c := ln.chunks[0]
	if !c.decoded {
		return nil
	}
	ln.chunks = slices.Delete(ln.chunks, 0, 1)
	ln.log.schedule(ln)
	if len(ln.chunks) == 0 && !ln.hasBacklog() {
		ln.stocked.Store(false)
		signal(ln.leader.Load().wake)
	}
	return &c.Chunk
}

// discard frees whatever of a closed partition no worker is using.
func (ln *partitionReader) discard() {
	for _, s := range ln.arrived {
		s.buffer.release()
	}
	ln.arrived = nil
	if !ln.cutting {
		ln.cutter.discard()
	}
	ln.chunks = slices.DeleteFunc(ln.chunks, func(c *chunk) bool {
		done := c.decoded || c.leftOver
		if done {
			c.release()
		}
		return done
	})
}
