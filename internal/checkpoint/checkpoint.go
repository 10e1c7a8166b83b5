// Package checkpoint says how a task's state and journal are stored: the Store and Lease interfaces, which fence out
// stale owners, and the stored formats. Package checkpoint/redis implements them.
package checkpoint

import (
	"context"
	"errors"
	"fmt"

	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// ErrFenced means that another instance owns the task, or that Redis lost acknowledged writes in a failover.
// Either way the state in memory no longer matches what is stored, and the task must restore.
var ErrFenced = errors.New("another instance owns the task, or Redis lost acknowledged writes")

// ErrNoBlob means that a copy of reference data was never stored in full, or has been dropped.
var ErrNoBlob = errors.New("it is not in Redis")

// TooLargeError refuses a checkpoint that would leave too little of Redis's memory for anything else.
type TooLargeError struct {
	Size, Memory int64  // in bytes: of the run's segments, and of Redis
	Operator     uint64 // the one with the most state in this task
}

func (e TooLargeError) Error() string {
	return fmt.Sprintf("the job's checkpoints would take %.1f MB, over half of the %.1f MB that Redis may use", float64(e.Size)/(1<<20), float64(e.Memory)/(1<<20))
}

// Store holds the state of one run of a job. It does not retry: every call is safe to repeat after an
// error or a lost reply. State and entries are opaque; the store adds a format version and a checksum.
type Store interface {
	// SwapRunMetadata stores proposed as the run's metadata if that is expected, or if there is none and nothing is
	// expected. It returns the one that stands.
	SwapRunMetadata(ctx context.Context, expected Versioned, proposed []byte) (Versioned, error)
	// RunMetadata returns the run's metadata, whose Bytes are nil if there is none.
	RunMetadata(ctx context.Context) (Versioned, error)
	// Claim makes owner the task's owner, and returns what the task had stored. Of a large state only the first
	// segment has its Bytes. The others have a Source, which serves until ctx ends or the lease saves,
	// or longer if it is a Remote.
	Claim(ctx context.Context, task, owner string) (Lease, Stored, error)
	// ShareKeyKinds stores a task's note of the kinds of key that it has had, unless it is empty, and returns every task's.
	ShareKeyKinds(ctx context.Context, task string, note []byte) (map[string][]byte, error)
}

// Versioned is stored bytes, and the format that they were written in.
type Versioned struct {
	Format int
	Bytes  []byte
}

// Stored is a task's latest state, nil if it has none, and the journal entries after it.
type Stored struct {
	State   []state.Segment
	Format  int // of the State
	Journal [][]byte
	Head    uint64 // the sequence number of the last entry ever appended; 0 for a new task
}

// Lease is one owner's right to write a task's state. Its calls fail with ErrFenced once that is lost.
// Append and Save may run at the same time.
//
// This is fencing. The consumer group decides who should run a task, but cannot stop a process that has not yet heard
// the decision. So the store keeps the name of the task's owner, and checks it atomically with every write:
//
//  1. Instance A claims the task as owner "a", appends entries 1 to 7, and then freezes.
//  2. The group gives the task to B, which claims it as "b", reads entries 1 to 7, and appends entry 8.
//  3. A wakes and appends its own entry 8. The owner is "b", so A gets ErrFenced.
//  4. A writes no result before the entry that leads to it is stored, so nothing that it did after entry 7 is ever
//     seen. Rows of entry 7 that it still had to write are those that B's replay writes too.
//
// The sequence numbers fence an owner from its own lost past in the same way. If Redis acknowledges B's entry 8 and
// loses it in a failover, entry 9 does not follow the last one stored. B gets ErrFenced, and restores from entry 7.
type Lease interface {
	// Append adds entry number seq, if seq-1 is the last one.
	Append(ctx context.Context, seq uint64, entry []byte) error
	// Save replaces the task's state with one that covers the entries up to seq, and drops those entries.
	// It writes only the segments that the state before did not have.
	Save(ctx context.Context, seq uint64, segments []state.Segment) error
}

// TaskInfo is what a store knows of a task, short of its state.
type TaskInfo struct {
	Task           string
	Owner          string     // the last one to claim it, who may have gone
	CheckpointAt   value.Time // by the store's clock; 0 if it has no checkpoint
	CheckpointSize int64
	JournalLength  int64
	Report         []byte // empty if it has made none
}
