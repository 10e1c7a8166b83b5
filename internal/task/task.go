package task

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/ratelog"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// ErrLost is the cause with which to cancel a task that another instance may already hold.
// Under any other cause the task saves a checkpoint before it stops.
var ErrLost = errors.New("the task was given to another instance")

var errNewPartitions = errors.New("an input has new partitions")

// stopGrace is how long a stopping task may take to finish its writes and its checkpoint.
const stopGrace = 25 * time.Second

// task is what outlasts a restore.
type task struct {
	id      ID
	spec    *Spec
	deps    *Dependencies
	logger  *slog.Logger
	status  Status
	indexes *Indexes
	// running ends when the task is told to stop, and cuts short waits and retries.
	// working ends later, so that calls under way can finish.
	running, working context.Context
	warnings         *ratelog.Logger
	publishAt        time.Time
	refreshStatus    func(now time.Time) // of the current attempt
	finishing        bool                // it only replays the journal of an earlier definition
	// A takeover runs old tasks under its pause, and gives them lastWork to do once they have replayed.
	pause    string
	lastWork func(*attempt) error
}

// Run runs a task until the context ends, when it returns nil after a last checkpoint; or until a bounded
// run is done, when the status says so; or until it fails for good.
func Run(ctx context.Context, spec *Spec, deps *Dependencies, id ID) (Status, error) {
	working, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	defer context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), ErrLost) {
			_ = retry.Sleep(working, stopGrace)
		}
		abort()
	})()
	t := newTask(ctx, working, spec, deps, id)
	for failures, unreadable := 0, 0; ; failures++ {
		began := time.Now()
		err := t.runAttempts()
		switch {
		case ctx.Err() != nil && (!retry.IsPermanent(err) || mustRestore(err)):
			if err != nil && !errors.Is(context.Cause(ctx), ErrLost) {
				t.logger.Info("task stopped without a last checkpoint; its next owner replays the journal")
			}
			return t.status, nil
		case !mustRestore(err):
			return t.status, err
		case errors.Is(err, errPaused):
			t.logger.Info("task stands down while a new revision takes over")
			continue
		case time.Since(began) > time.Minute:
			failures, unreadable = 0, 0
		}
		if errors.Is(err, state.ErrUnreadable) {
			if unreadable++; unreadable > maxUnreadable {
				return t.status, badDisk(err)
			}
		}
		t.logger.Warn("task is restoring from its checkpoint", "cause", err.Error())
		t.status.Restores++
		t.status.Problem = "" // it was the last attempt's, and shows again if it still stands
		_ = retry.Sleep(ctx, retry.Backoff(failures))
	}
}

func newTask(running, working context.Context, spec *Spec, deps *Dependencies, id ID) *task {
	logger := deps.Log.With("task", id.String())
	return &task{
		id: id, spec: spec, deps: deps, logger: logger, warnings: ratelog.New(logger, warnEvery),
		indexes: cmp.Or(deps.Indexes, new(Indexes)), running: running, working: working,
		status: Status{Task: id.String(), Watermark: value.Beginning, Outputs: make([]OutputStatus, len(spec.Outputs))},
	}
}

func mustRestore(err error) bool {
	return errors.As(err, new(earlierDefinition)) || errors.Is(err, errPaused) || errors.Is(err, state.ErrUnreadable) ||
		errors.Is(err, checkpoint.ErrFenced) || errors.Is(err, sink.ErrRolledBack) || errors.Is(err, errNewPartitions)
}

// retry repeats a call through an outage, and shows the outage in the status.
func (t *task) retry(doing string, call func(context.Context) error) error {
	failed := false
	err := retry.Do(t.running, func() error { return unlessRestoring(call(t.working)) }, func(err error) {
		failed = true
		t.status.Retries++
		t.status.Problem = doing + ": " + err.Error()
		t.warn("retrying "+doing, "error", err.Error())
		t.publish(time.Now())
	})
	if failed && err == nil {
		t.status.Problem = ""
		t.logger.Info("recovered", "from", doing)
	}
	return err
}

// unlessRestoring ends the retries on an error that only a restore cures.
func unlessRestoring(err error) error {
	if mustRestore(err) {
		return retry.Permanent(err)
	}
	return err
}

const warnEvery = 30 * time.Second

// warn logs a message, but no more than once in a while.
func (t *task) warn(message string, attributes ...any) { t.warnings.Warn(message, attributes...) }
