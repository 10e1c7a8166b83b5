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
	log       *Log
	id        record.InputPartition
	topic     string
	fetcher   *fetcher
	closed    atomic.Bool
	queued    atomic.Int64                // fetched bytes that the splitter has not reached
	buffered  atomic.Bool                 // some of what was fetched has not been handed over
	leader    atomic.Pointer[broker]      // whom to wake when there is room
	newLeader atomic.Pointer[staleLeader] // for the next search for its leader

	cursor // belongs to whichever of the fetcher's goroutines holds the partition

	// Guarded by log.mu, except that the splitter belongs to a worker while splitting is set.
	arrived   []delivery
	splitter  batchSplitter
	splitting bool
	chunks    []*chunk      // in order; any of them may still be in a decoder
	quiet     *source.Chunk // follows everything above

	// Also guarded by log.mu.
	delivered     int64     // the offset past what has arrived
	unprovenSince time.Time // since when it has had neither records nor proof that it is quiet
}

func newPartitionReader(l *Log, id record.InputPartition, offset int64, identity string, epoch source.Epoch) *partitionReader {
	input := l.inputs[id.Input]
	openPartitions.Add(1)
	return &partitionReader{
		log: l, id: id, topic: l.TopicOf(id),
		cursor:   cursor{next: offset, identity: identity, end: -1, from: leader{epoch: -1}, readEpoch: int32(epoch) - 1},
		splitter: batchSplitter{headers: input.Headers, next: offset}, delivered: offset,
	}
}

// String names the partition in messages.
func (pr *partitionReader) String() string {
	return fmt.Sprintf("topic %q partition %d", pr.topic, pr.id.Partition)
}

// hasRoom never refuses a partition that has run out, so partitions that are held back cannot starve the one that is awaited.
func (pr *partitionReader) hasRoom() bool {
	return !pr.buffered.Load() || pr.queued.Load() < int64(fetchShare()) && bytesInUse.Load() < readAhead
}

// deliver queues what a fetch gave.
func (pr *partitionReader) deliver(s delivery) {
	pr.log.mu.Lock()
	defer pr.log.mu.Unlock()
	if pr.closed.Load() {
		s.buffer.release()
		return
	}
	pr.queued.Add(int64(len(s.batches)))
	pr.buffered.Store(true)
	pr.arrived, pr.quiet = append(pr.arrived, s), nil
	pr.delivered, pr.unprovenSince = s.next, time.Time{}
	pr.log.schedule(pr)
}

// deliverQuiet says that the partition had no unread record at that time. It replaces any earlier such chunk.
func (pr *partitionReader) deliverQuiet(next int64, epoch source.Epoch, at value.Time) {
	pr.log.mu.Lock()
	defer pr.log.mu.Unlock()
	if next != pr.delivered { // records came while the proof was under way
		return
	}
	pr.unprovenSince = time.Time{}
	pr.quiet = &source.Chunk{Partition: pr.id, Events: record.Events{Width: pr.log.inputs[pr.id.Input].Width}, Next: next, End: next, Epoch: epoch, QuietAt: at}
	signal(pr.log.wake)
}

func (pr *partitionReader) fail(err error) {
	if !pr.closed.Load() {
		pr.log.fail(err)
	}
}

func (pr *partitionReader) close() {
	pr.log.mu.Lock()
	pr.closed.Store(true)
	pr.discard()
	pr.log.mu.Unlock()
	openPartitions.Add(-1)
	stopFetching(pr)
}

// The methods below are called with log.mu held.

func (pr *partitionReader) hasBacklog() bool {
	return pr.splitting || len(pr.arrived) > 0 || !pr.splitter.empty()
}

// split queues the partition's next chunk, not yet decoded, or gives nil if it is closed. It unlocks log.mu meanwhile.
func (pr *partitionReader) split() *chunk {
	var c *chunk
	if !pr.closed.Load() {
		pr.splitter.deliveries = append(pr.splitter.deliveries, pr.arrived...)
		pr.arrived = slices.Delete(pr.arrived, 0, len(pr.arrived))
		pr.log.mu.Unlock()
		var reached int
		c, reached = pr.splitter.split()
		c.Partition = pr.id
		pr.queued.Add(-int64(reached))
		if leader := pr.leader.Load(); reached > 0 && pr.hasRoom() {
			signal(leader.wake)
		}
		pr.log.mu.Lock()
		pr.chunks = append(pr.chunks, c)
	}
	pr.splitting = false
	if pr.closed.Load() {
		pr.discard()
	}
	pr.log.schedule(pr)
	return c
}

// finish hands on a chunk that a worker is done with.
func (pr *partitionReader) finish(c *chunk) {
	if pr.closed.Load() {
		pr.discard()
	} else if pr.chunks[0] == c {
		signal(pr.log.wake)
	}
}

func (pr *partitionReader) take() *source.Chunk {
	if len(pr.chunks) == 0 {
		quiet := pr.quiet
		if quiet == nil || pr.hasBacklog() {
			return nil
		}
		pr.quiet = nil
		return quiet
	}
	c := pr.chunks[0]
	if !c.decoded {
		return nil
	}
	pr.chunks = slices.Delete(pr.chunks, 0, 1)
	pr.log.schedule(pr)
	if len(pr.chunks) == 0 && !pr.hasBacklog() {
		pr.buffered.Store(false)
		signal(pr.leader.Load().wake)
	}
	return &c.Chunk
}

// discard frees whatever of a closed partition no worker is using.
func (pr *partitionReader) discard() {
	for _, s := range pr.arrived {
		s.buffer.release()
	}
	pr.arrived = nil
	if !pr.splitting {
		pr.splitter.discard()
	}
	pr.chunks = slices.DeleteFunc(pr.chunks, func(c *chunk) bool {
		done := c.decoded || c.deferred
		if done {
			c.release()
		}
		return done
	})
}
