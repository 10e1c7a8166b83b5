package app

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"tidemark/internal/disk"
	"tidemark/internal/function/javascript"
	"tidemark/internal/task"
)

// The garbage collector works to stay under goShare of the limit, which leaves room for what it does
// not manage. A job stops when what survives a collection passes stateShare, before collecting takes all its time.
// State spills past spillShare, which leaves room for the buffers of Kafka, and for the copy that spilling begins with.
const (
	goShare    = 0.9
	stateShare = 0.75
	spillShare = 0.4
)

var (
	memoryLimit atomic.Int64
	diskPool    atomic.Pointer[disk.Pool]
)

// LimitMemory sets the process's memory limit in bytes, 0 meaning the container's or else the machine's,
// and returns it.
func LimitMemory(limit int64) int64 {
	if limit == 0 {
		found, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return 0
		}
		limit = int64(found)
	}
	memoryLimit.Store(limit)
	javascript.ShareMemory(limit)
	debug.SetMemoryLimit(int64(goShare * float64(limit)))
	return limit
}

// AllowSpilling lets the state that does not fit the limit go to disk. It must follow LimitMemory.
func AllowSpilling(options disk.Options) error {
	if MemoryLimit() == 0 {
		return nil
	}
	pool, err := disk.NewPool(options, int64(spillShare*float64(MemoryLimit())))
	diskPool.Store(pool)
	return err
}

// SpilledBytes is how much of the disk the process's state takes.
func SpilledBytes() int64 {
	if pool := diskPool.Load(); pool != nil {
		return pool.Used()
	}
	return 0
}

func newDisk() func() task.Disk {
	pool := diskPool.Load()
	if pool == nil {
		return nil
	}
	return func() task.Disk { return pool.Open() }
}

// MemoryLimit is the limit that LimitMemory set, or 0.
func MemoryLimit() int64 { return memoryLimit.Load() }

// LiveMemory is the size of what survived the last garbage collection.
func LiveMemory() uint64 {
	live := [1]metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live[:])
	return live[0].Value.Uint64()
}

func overMemory() int64 {
	limit := MemoryLimit()
	over := func() bool { return limit > 0 && float64(LiveMemory()) > stateShare*float64(limit) }
	if !over() {
		return 0
	}
	// All that is allocated during a collection survives it, so one large record can look like state.
	if runtime.GC(); over() {
		return limit
	}
	return 0
}
