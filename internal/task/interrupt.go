package task

import (
	"errors"
	"time"
)

// stepGrace is how long a step may go on after its task is told to stop. One that ends in time is covered by the
// last checkpoint; a longer one is left for the next owner to replay.
const stepGrace = 5 * time.Second

var errStopped = errors.New("the task was stopped in the middle of a step")

// interruption is the panic with which the engine's callbacks cut a step short. One step can give millions of rows,
// and the attempt ends after any error, so the engine need not be left whole.
type interruption struct{ error }

func interruptOn(err error) {
	if err != nil {
		panic(interruption{err})
	}
}

// catchInterruption, when deferred, turns an interruption into its function's error.
func catchInterruption(err *error) {
	switch caught := recover().(type) {
	case nil:
	case interruption:
		*err = caught.error
	default:
		panic(caught)
	}
}

// pulse keeps the task reporting, within its memory, and able to stop, while a step runs long.
func (t *attempt) pulse() {
	if !t.stepping {
		return
	}
	now := time.Now()
	if t.running.Err() != nil {
		if t.stoppingSince.IsZero() {
			t.stoppingSince = now
		}
		if t.lease == nil || t.working.Err() != nil || now.Sub(t.stoppingSince) >= stepGrace {
			interruptOn(errStopped)
		}
	}
	if !now.Before(t.publishAt) {
		t.publish(now)
		interruptOn(t.checkMemory())
	}
}
