// Package checkpoint stores a task's state and journal in Redis, and fences out stale owners.
package checkpoint

import (
	"context"
	"errors"

	"tidemark/internal/stream/state"
)

// ErrFenced means that another instance owns the task, or that Redis went back in time.
// Either way the state in memory is void, and the task must restore.
var ErrFenced = errors.New("another instance owns the task, or Redis went back")

// Store holds the state of one run of a job. It does not retry: every call is safe to repeat after an
// error or a lost reply. State and entries are opaque; the store adds a format version and a checksum.
type Store interface {
	// SwapRunMetadata stores proposed as the run's metadata if that is expected, or if there is none and nothing is
	// expected. It returns the one that stands.
	SwapRunMetadata(ctx context.Context, expected Versioned, proposed []byte) (Versioned, error)
	// RunMetadata returns the run's metadata, whose Bytes are nil if there is none.
	RunMetadata(ctx context.Context) (Versioned, error)
	// Claim makes owner the task's owner, and returns what the task had stored.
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
type Lease interface {
	// Append adds entry number seq, if seq-1 is the last one.
	Append(ctx context.Context, seq uint64, entry []byte) error
	// Save replaces the task's state with one that covers the entries up to seq, and drops those entries.
	// It writes only the segments that the state before did not have.
	Save(ctx context.Context, seq uint64, segments []state.Segment) error
}
