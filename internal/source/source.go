// Package source says how a task reads its input: as a Log of partitions, each of which gives Chunks of decoded
// events in offset order. A task opens each partition at its checkpoint's offset and calls Next, naming the
// partitions whose events it wants first. The same offsets always give the same events, which is what makes
// replay after a crash exact. The packages kafka and file implement Log.
package source

import (
	"context"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Log is one task's view of its input partitions. One goroutine uses it.
//
// Errors that time may cure are retried inside, so any error but the context's stops the job.
type Log interface {
	// Partitions lists every partition of the job's inputs as they stand at this moment, never from a cache.
	Partitions(ctx context.Context) ([]record.InputPartition, error)
	// Locate describes a partition. From is the arrival time wanted first, or value.Beginning.
	Locate(ctx context.Context, partition record.InputPartition, from value.Time) (Extent, error)
	// Open starts reading a partition at an offset. Identity is what Locate gave when the offset was first
	// stored. A recreated topic, or an offset outside the log, makes Next fail with the cause and the way out.
	Open(partition record.InputPartition, offset int64, identity string)
	// Next gives the next chunk of the earliest partition in wanted that has one, or nil after waiting that long.
	// Partitions left out are read ahead by a bounded amount only. A file has a single order, and ignores wanted.
	Next(ctx context.Context, wanted []record.InputPartition, wait time.Duration) (*Chunk, error)
	// Close stops all reading.
	Close()
}

// Brokers is what a Log adds when it reads from Kafka.
type Brokers interface {
	// Resume is Open for a position whose Epoch is known. Next fails if the log no longer holds what was read.
	Resume(partition record.InputPartition, offset int64, identity string, epoch Epoch)
	// TrueEnd gives the offset past all that a partition's real leader holds, replicated and committed or not.
	TrueEnd(ctx context.Context, partition record.InputPartition) (int64, error)
	// Throttled reports whether a quota is holding reads back.
	Throttled() bool
}

// Epoch is one more than the leader epoch in which a record was written, or 0 if that is not known. After an unclean
// leader election Kafka may drop records and give their offsets to new ones. The new ones have a higher epoch, so an
// offset and an epoch together name one record for good.
type Epoch int32

// Extent describes a partition at one moment.
type Extent struct {
	Identity string // tells a topic from a recreated one; "" if the broker cannot
	Start    int64  // the first offset to read
	End      int64  // the offset past the last committed record
	Trimmed  bool   // records that were wanted may have been deleted before Start
	// At is when End was read, for a copy of a log. It is 0 for just now.
	At value.Time
}

// Chunk is what one read of a partition gave. A chunk with no messages reports progress past a gap or that
// the partition is quiet; a quiet partition gives one about twice a second.
type Chunk struct {
	Partition record.InputPartition
	Events    record.Events
	Next      int64 // the offset to read next, past aborted records, markers and compaction gaps
	End       int64 // the offset past the last committed record, so Next >= End means caught up
	Epoch     Epoch // of every message, and of the record before Next

	// QuietAt is our clock just before the broker confirmed that nothing, committed or not, lies at or
	// past Next. It is set only on a chunk with no messages, and is otherwise 0.
	QuietAt value.Time
	// Gap says that offsets before Next are missing, as after compaction. Those of markers and aborted records are not.
	Gap bool
	// Last marks the final chunk of a file's partition.
	Last bool

	// Release, if set, lets the chunk's memory be reused. Nothing that points into it may be read afterwards.
	Release func()
}
