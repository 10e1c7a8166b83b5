// Package kafka reads a job's topics.
//
// It does not use franz-go's consumer. franz-go logs in, agrees on versions, sends our requests and obeys throttling,
// but fetch responses are read beneath it, straight from the socket (see connection.go). franz-go would read each
// response into fresh memory, which makes a byte of garbage for every byte fetched, and the slowest partition in a
// response would keep all of it alive. Here each partition's records go into a pooled buffer of their own.
//
// Records pass three stages, each bounded and each in a partition's order:
//
//	fetcher  one for a cluster, shared by all tasks: asks each leader for the partitions that have room
//	workers  a Log's, up to one a core: decompress, split into chunks and decode
//	Next     hands over the chunks of the partitions that the task wants
//
// A partition that is not asked for fills up and drops out of the fetches, with nothing thrown away.
//
// Three files keep results right when brokers fail: quiet.go proves that a partition has no unread record before
// time may pass it, verify.go checks that a log is still the one that we were reading, and compacted_tail.go skips
// offsets that compaction has emptied.
package kafka

import (
	"context"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"tidemark/internal/format"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/ratelog"
	"tidemark/internal/record"
	"tidemark/internal/source"
)

const warnEvery = 10 * time.Second

// Input is one of a job's streams. Two may name the same topic.
type Input struct {
	Cluster    *kafkaconn.Cluster
	Topic      string                // "" leaves the input with no partitions
	Topics     *record.TopicSet      // nil unless it has several; Topic then describes them
	NewDecoder func() format.Decoder // nil leaves messages undecoded
	Width      int
	Headers    bool // fill Message.Headers
}

// Log is one task's view of its inputs. It implements source.Log.
type Log struct {
	inputs     []Input
	logger     *slog.Logger
	warnings   *ratelog.Logger
	ctx        context.Context // ends at Close
	cancel     context.CancelFunc
	wake       chan struct{} // wakes Next
	maxWorkers int
	working    sync.WaitGroup
	endLeaders []leader // of the last call of Ends
	topics     record.TopicNumbers
	counters   map[*kafkaconn.Cluster]*counter // guarded by counters

	mu         sync.Mutex
	partitions map[record.InputPartition]*partitionReader
	runnable   []*partitionReader // partitions with something to split and room for the chunk
	workers    int
	decoders   [][]format.Decoder // the idle ones, by input
	err        error

	throttledUntil time.Time
}

var (
	_ source.Log      = (*Log)(nil)
	_ source.Brokers  = (*Log)(nil)
	_ source.Numbered = (*Log)(nil)
)

// NewLog makes a Log with no partition open. A partition's Input indexes inputs.
func NewLog(inputs []Input, log *slog.Logger) *Log {
	l := &Log{
		inputs: inputs, logger: log, warnings: ratelog.New(log, warnEvery), wake: make(chan struct{}, 1), maxWorkers: runtime.GOMAXPROCS(0),
		partitions: map[record.InputPartition]*partitionReader{}, decoders: make([][]format.Decoder, len(inputs)),
		counters: map[*kafkaconn.Cluster]*counter{},
	}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// Open implements source.Log. Opening a partition again starts it afresh.
func (l *Log) Open(id record.InputPartition, offset int64, identity string) {
	l.Resume(id, offset, identity, 0)
}

// Resume implements source.Brokers.
func (l *Log) Resume(id record.InputPartition, offset int64, identity string, epoch source.Epoch) {
	opened := newPartitionReader(l, id, offset, identity, epoch)
	l.mu.Lock()
	old := l.partitions[id]
	l.partitions[id] = opened
	l.mu.Unlock()
	if old != nil {
		old.close()
	}
	startFetching(opened)
}

// Next implements source.Log.
func (l *Log) Next(ctx context.Context, wanted []record.InputPartition, wait time.Duration) (*source.Chunk, error) {
	var timeout <-chan time.Time
	for {
		if c, err := l.take(ctx, wanted); c != nil || err != nil {
			return c, err
		}
		if wait <= 0 {
			return nil, ctx.Err()
		}
		if timeout == nil {
			timeout = time.After(wait)
		}
		select {
		case <-l.wake:
		case <-timeout:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (l *Log) take(ctx context.Context, wanted []record.InputPartition) (*source.Chunk, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return nil, l.err
	}
	for _, id := range wanted {
		if pr := l.partitions[id]; pr != nil {
			if l.finishLarge(ctx, pr); l.err != nil {
				return nil, l.err
			}
			if c := pr.take(); c != nil {
				return c, nil
			}
		}
	}
	return nil, nil
}

// Close implements source.Log. Chunks already handed over stay valid until they are released.
func (l *Log) Close() {
	l.cancel()
	l.leaveCounters()
	l.mu.Lock()
	partitions := l.partitions
	l.partitions = map[record.InputPartition]*partitionReader{}
	l.mu.Unlock()
	for _, pr := range partitions {
		pr.close()
	}
	l.working.Wait()
}

// fail makes Next return err from now on.
func (l *Log) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = err
	}
	signal(l.wake)
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// schedule gives the partition to a worker if it has work and room. The caller holds l.mu.
func (l *Log) schedule(pr *partitionReader) {
	if pr.splitting || pr.closed.Load() || !pr.hasBacklog() || pr.splitter.waitsForPermit() || len(pr.chunks) >= chunksAhead() {
		return
	}
	pr.splitting = true
	l.runnable = append(l.runnable, pr)
	if l.workers < l.maxWorkers {
		l.workers++
		l.working.Go(l.work)
	}
}

// work splits and decodes until no partition is runnable. A partition is free for the next worker as soon as its chunk is split off, so
// even one partition decodes on all cores, and each chunk is decoded on the core that has it in cache.
func (l *Log) work() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.runnable) > 0 {
		pr := l.runnable[0]
		l.runnable = append(l.runnable[:0], l.runnable[1:]...)
		if c := pr.split(); c != nil {
			l.decode(l.ctx, pr, c)
			pr.finish(c)
		}
	}
	l.workers--
}
