package task

import (
	"errors"
	"time"

	"tidemark/internal/stream"
)

// opGrace is how long an op may go on after its task is told to stop. One that ends in time is covered by the
// last checkpoint; a longer one is left for the next owner to replay.
const opGrace = 5 * time.Second

var errStopped = errors.New("the task was stopped in the middle of its work")

// interruption is the panic with which the engine's callbacks cut an op short. One op can give millions of rows,
// and the attempt ends after any error, so the engine need not be left whole.
type interruption struct{ error }

func interruptOn(err error) {
	if err != nil {
		panic(interruption{err})
	}
}

// catchInterruption, when deferred, turns an interruption, or a failure of the disk, into its function's error.
func catchInterruption(err *error) {
	switch caught := recover().(type) {
	case nil:
	case interruption:
		*err = caught.error
	case stream.DiskError:
		*err = diskFailure(caught)
	default:
		panic(caught)
	}
}

// pulse keeps the task reporting, within its memory, and able to stop, while an op runs long.
func (t *attempt) pulse() {
	if !t.applying {
		return
	}
	now := time.Now()
	if t.running.Err() != nil {
		if t.stoppingSince.IsZero() {
			t.stoppingSince = now
		}
		if t.working.Err() != nil || now.Sub(t.stoppingSince) >= t.opGrace {
			interruptOn(errStopped)
		}
	}
	if !now.Before(t.publishAt) {
		t.publish(now)
		interruptOn(t.checkMemory())
	}
}
