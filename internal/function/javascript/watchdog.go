package javascript

import (
	"sync"
	"time"

	"github.com/dop251/goja"
)

const looksPerLimit = 10

// watchdog interrupts a call that runs too long. Calls set no timer of their own: one timer looks in a few
// times each limit, and lapses when it finds no call. Counting looks, not elapsed time, means that
// a frozen process does not blame the script when it wakes.
type watchdog struct {
	vm    *goja.Runtime
	limit time.Duration

	mutex                     sync.Mutex
	running, armed, triggered bool
	looks                     int // at the present call
}

// start begins a call, or gives a running one its full time again.
func (w *watchdog) start() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.running, w.looks = true, 0
	if !w.armed {
		w.arm()
	}
}

// stop ends a call and reports whether it was interrupted.
func (w *watchdog) stop() (late bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if late = w.triggered; late {
		w.vm.ClearInterrupt()
	}
	w.running, w.triggered = false, false
	return late
}

func (w *watchdog) arm() {
	w.armed = true
	time.AfterFunc(w.limit/looksPerLimit, w.look)
}

func (w *watchdog) look() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.armed = false; !w.running {
		return
	}
	if w.looks++; w.looks > looksPerLimit {
		w.triggered = true
		w.vm.Interrupt(nil)
	}
	w.arm()
}
