// Package sink is what the rest of the program knows of outputs: Options describes one, and Sink writes its rows.
// Each kind is a package below this one and an entry in job/sinks.go, and passes the suite in sinktest.
//
// A failure is one of four kinds. A row that does not fit is a Rejection, which the output's on_error setting either
// drops to the dead letters or tries again. ErrRolledBack makes the task restore. An error marked retry.Permanent
// stops the job. After any other, the task repeats the call.
package sink

import (
	"context"
	"errors"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Writer says who writes. It is fixed while a task owns its state.
type Writer struct {
	Job        string // the job's name, the same for its live and bounded runs
	Run        string // the namespace of this run's state: the job's name for the live run
	Task       string
	Owner      string     // random, and new each time that the task is restored
	Generation value.Time // Redis's clock when the run first started
	// SoleWriter says that the job's declared partition_key promises each document to one task.
	SoleWriter bool
	// Updating says that some rows will be deletions, and Revisable for how long a deleted row could still be corrected.
	Updating  bool
	Revisable value.Time
	// Journaled gives the number of the last journal entry, which the rows being written rest on.
	// It is nil for a run that keeps no state.
	Journaled func() uint64
}

// Sink writes one output's rows for one task. One goroutine uses it.
//
// A sink does not retry: the caller repeats the call, with backoff, after any error that is not marked
// otherwise. Writing rows again, now or in a replay cut into other batches, must change nothing.
type Sink interface {
	// Write writes rows and returns once they are acknowledged. Rows that can never be written are returned,
	// in order, and spare their neighbours; but if stopAtRejected is set, an appending sink writes
	// nothing past the first one, so that it can be tried again in its turn.
	Write(ctx context.Context, results *record.Results, stopAtRejected bool) ([]Rejection, error)
	// Verify confirms that everything written so far is still there and will survive a failover,
	// before a checkpoint covers it. The caller appends to the journal between the last Write and Verify. If Redis
	// loses the writes after Verify has passed, it then loses that later entry too, and refuses the checkpoint.
	Verify(ctx context.Context) error
	Close()
}

// Finisher is a Sink that holds rows back from readers for longer than a checkpoint.
type Finisher interface {
	// Finish gives readers all of them. A task calls it, and retries it as it does Write, before it stops or is done.
	Finish(ctx context.Context) error
}

// DeadLetterWriter takes one task's dead letters. It fails and is retried as a Sink is.
type DeadLetterWriter interface {
	// Append stores letters, of which the ith has position first+i among those of the task and the channel.
	// It skips positions up to the last one stored, so a replay adds no copies.
	Append(ctx context.Context, channel string, first uint64, letters []record.DeadLetter) error
	Verify(ctx context.Context) error
	Close()
}

// Rejection is a row that does not fit its sink.
type Rejection struct {
	Row    int
	Reason string
}

// ErrRolledBack means that acknowledged writes are gone, or that a newer owner has fenced this one.
// The task must restore from its checkpoint.
var ErrRolledBack = errors.New("acknowledged writes were lost or taken over")

// MaxDeadLetters keeps a flood of bad records from filling Redis, which trims by whole nodes and so may keep a few more.
const MaxDeadLetters = 10_000

// StoredLetter is a dead letter as read back.
type StoredLetter struct {
	record.DeadLetter
	ID       string     // its id in the stream
	StoredAt value.Time // by Redis's clock
	Run      string
	Task     string
}
