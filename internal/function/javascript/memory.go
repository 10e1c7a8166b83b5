package javascript

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
)

// callsPerMemory leaves room for the job's state, and for what a call allocates before it is noticed.
const callsPerMemory = 8

// defaultMemory stands for the memory of a process that has no limit.
const defaultMemory = 1 << 30

var processMemory atomic.Int64

// ShareMemory lets each call hold an eighth of the process's memory, given in bytes.
func ShareMemory(bytes int64) { processMemory.Store(bytes) }

func memoryLimit() int64 { return cmp.Or(processMemory.Load(), defaultMemory) / callsPerMemory }

func errOverMemory() error {
	return fmt.Errorf("the script needs over %s, the memory that one call may use", humanize.IBytes(uint64(memoryLimit())))
}

// readHeap gives the bytes that were ever allocated, and those that survived the last collection.
func readHeap() (allocated, live int64) {
	samples := [...]metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples[:])
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
}

// heapWatch follows the process's heap during one call. It collects only once enough has been allocated that the call
// could be past its limit, which an ordinary call does not last long enough to see.
type heapWatch struct {
	before, reached int64 // live bytes
	collectAt       int64 // allocated bytes; 0 until the first look
}

func (h *heapWatch) grew() bool {
	limit := memoryLimit()
	allocated, live := readHeap()
	if h.collectAt == 0 {
		h.before, h.collectAt = live, allocated+limit
	}
	if allocated < h.collectAt {
		return false
	}
	runtime.GC()
	since, live := readHeap()
	h.reached = live - (since - allocated) // what is allocated during a collection survives it, garbage or not
	growth := h.reached - h.before
	h.collectAt = since + min(max(limit-(live-h.before), limit/4), limit)
	return growth > limit
}

// repeating lets one call at a time be repeated, so that two that are at fault do not hide each other.
var repeating sync.Mutex

// maxRepeats ends the search for a heap that is quiet enough to judge by.
const maxRepeats = 10

// repeat decides whether a call was what made the heap grow to the given size, since Go counts memory only for the
// whole process. Say the limit is 25 MiB and the heap grew from 40 to 70 MiB while the call ran:
//
//  1. The call was interrupted and its VM dropped, so a collection now frees all that the script held.
//  2. If the heap stays near 70 MiB, another task took the memory, perhaps to restore its state. The call runs again.
//  3. If it falls back, the script held the memory, unless a checkpoint's copy happened to be freed just then. So
//     the call runs again, and fails only if the heap rises and falls with it a second time.
func (r *Runtime) repeat(work func() error, reached int64) error {
	repeating.Lock()
	defer repeating.Unlock()
	fellBefore := false
	for range maxRepeats {
		runtime.GC()
		_, live := readHeap()
		fell := reached-live > memoryLimit()/2
		if fell && fellBefore {
			break
		}
		var err error
		if reached, err = r.attempt(work); reached == 0 {
			return err
		}
		fellBefore = fell
	}
	return errOverMemory()
}
