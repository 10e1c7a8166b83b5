package javascript

import (
	"sync"
	"time"

	"github.com/dop251/goja"
)

const (
	lookInterval = 5 * time.Millisecond
	// looksPerLimit is how many looks it takes at least to reach the time limit, so that a frozen process does not
	// blame the script when it wakes.
	looksPerLimit = 10
)

// interruption is why a call was stopped.
type interruption uint8

const (
	notInterrupted interruption = iota
	tooSlow
	tooLarge // it asked for more than the memory limit at once
	heapGrew // by more than the memory limit while it ran, which may be another goroutine's doing
)

// watchdog interrupts a call that runs too long or takes too much memory. Calls set no timer of their own: one
// timer looks in often, and lapses when it finds no call.
type watchdog struct {
	limit time.Duration

	mutex          sync.Mutex
	vm             *goja.Runtime // nil between calls
	armed          bool
	seen           bool // a look has found the present call, or the present row of an aggregate
	lookedAt       time.Time
	spent          time.Duration
	heap           heapWatch
	interruptedFor interruption
}

// start begins a call.
func (w *watchdog) start(vm *goja.Runtime) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.vm, w.seen, w.spent, w.heap, w.interruptedFor = vm, false, 0, heapWatch{}, notInterrupted
	if !w.armed {
		w.arm()
	}
}

// extend gives a running call its full time again, and no more memory.
func (w *watchdog) extend() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.seen, w.spent = false, 0
}

// stop ends a call. If the heap grew, it also gives the size that it had reached.
func (w *watchdog) stop() (why interruption, heap int64) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.vm = nil
	return w.interruptedFor, w.heap.reached
}

// reserve reports whether the call may go on to allocate that many bytes at once.
func (w *watchdog) reserve(bytes float64) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if bytes > float64(memoryLimit()) {
		w.interrupt(tooLarge)
	}
	w.lookAtHeap()
	return w.interruptedFor == notInterrupted
}

func (w *watchdog) arm() {
	w.armed = true
	time.AfterFunc(lookInterval, w.look)
}

func (w *watchdog) look() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.armed = false; w.vm == nil {
		return
	}
	if w.seen {
		w.spent += min(time.Since(w.lookedAt), w.limit/looksPerLimit)
	}
	if w.spent >= w.limit {
		w.interrupt(tooSlow)
	}
	w.lookAtHeap()
	w.seen, w.lookedAt = true, time.Now()
	w.arm()
}

func (w *watchdog) lookAtHeap() {
	if w.interruptedFor == notInterrupted && w.heap.grew() {
		w.interrupt(heapGrew)
	}
}

func (w *watchdog) interrupt(why interruption) {
	if w.interruptedFor == notInterrupted {
		w.interruptedFor = why
		w.vm.Interrupt(nil)
	}
}
