package assign

import (
	"context"
	"errors"
	"sync"
)

// Runner runs each task that the group has given the instance in a goroutine of its own. Tasks wait for Admit.
type Runner struct {
	run      func(ctx context.Context, task string) error
	errLost  error
	admitted chan struct{} // closed once tasks may run
	failed   chan error    // the first failure
	stops    sync.Map      // task to func(cause error), which returns once it has stopped
}

// NewRunner takes a function that runs a task until its context ends. That context's cause is errLost if another
// member may be running the task already.
func NewRunner(run func(ctx context.Context, task string) error, errLost error) *Runner {
	return &Runner{run: run, errLost: errLost, admitted: make(chan struct{}), failed: make(chan error, 1)}
}

// Admit lets the tasks run, now and from now on. Call it once.
func (r *Runner) Admit() { close(r.admitted) }

// Failed gives the first error of a task, or of Fail.
func (r *Runner) Failed() <-chan error { return r.failed }

// Start serves as Config.Assigned.
func (r *Runner) Start(ctx context.Context, task string) {
	// Only a revocation stops a task, so that it still holds its partitions while it checkpoints.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		select {
		case <-r.admitted:
			r.Fail(r.run(ctx, task))
		case <-ctx.Done():
		}
	})
	r.stops.Store(task, func(cause error) {
		cancel(cause)
		running.Wait()
	})
}

// Stop serves as Config.Revoked.
func (r *Runner) Stop(task string, lost bool) {
	cause := errors.New("the task is moving")
	if lost {
		cause = r.errLost
	}
	if stop, held := r.stops.LoadAndDelete(task); held {
		stop.(func(error))(cause)
	}
}

// Fail reports an error through Failed, unless it is nil or one is waiting there.
func (r *Runner) Fail(err error) {
	if err == nil {
		return
	}
	select {
	case r.failed <- err:
	default:
	}
}
