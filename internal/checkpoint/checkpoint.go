// Package checkpoint stores a task's state and journal in Redis, and fences out stale owners.
package checkpoint

import (
	"context"
	"errors"
)

// ErrFenced means that another instance owns the task, or that Redis went back in time.
// Either way the state in memory is void, and the task must restore.
var ErrFenced = errors.New("another instance owns the task, or Redis went back")

// Store holds the state of one run of a job. It does not retry: every call is safe to repeat after an
// error or a lost reply. State and entries are opaque; the store adds a format version and a checksum.
type Store interface {
	// Establish stores proposed as the run's charter unless it has one, and returns the one that stands.
	Establish(ctx context.Context, proposed []byte) ([]byte, error)
	// Charter returns the run's charter, or nil.
	Charter(ctx context.Context) ([]byte, error)
	// Claim makes owner the task's owner, and returns what the task had stored.
	Claim(ctx context.Context, task, owner string) (Lease, Stored, error)
	// ShareKeyKinds stores a task's note of the kinds of key that it has had, unless it is empty, and returns every task's.
	ShareKeyKinds(ctx context.Context, task string, note []byte) (map[string][]byte, error)
}

// Stored is a task's latest state, nil if it has none, and the journal entries after it.
type Stored struct {
	State   []byte
	Journal [][]byte
	Head    uint64 // the sequence number of the last entry ever appended; 0 for a new task
}

// Lease is one owner's right to write a task's state. Its calls fail with ErrFenced once that is lost.
// Append and Save may run at the same time.
type Lease interface {
	// Append adds entry number seq, if seq-1 is the last one.
	Append(ctx context.Context, seq uint64, entry []byte) error
	// Save replaces the task's state with one that covers the entries up to seq, and drops those entries.
	Save(ctx context.Context, seq uint64, state []byte) error
}
