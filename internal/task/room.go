package task

import (
	"math"
	"sync"
	"sync/atomic"

	"tidemark/internal/stream/state"
)

// A checkpoint holds a copy of the state until it is stored. Counts shrink to a third in it, but long texts do not shrink at all.

// copies counts the bytes of those that the process holds. Its lock is held for reading while one is being made.
var copies struct {
	sync.RWMutex
	bytes atomic.Int64
}

// CheckpointMemory is how much memory checkpoints hold for the moment. It waits for any that is being copied.
func CheckpointMemory() int64 {
	copies.Lock()
	defer copies.Unlock()
	return copies.bytes.Load()
}

// countedCopy is copyState, with the copy counted until it is released.
func (c *periodicCheckpointer) countedCopy() (segments []state.Segment, release func(), err error) {
	copies.RLock()
	defer copies.RUnlock()
	segments, unpin, err := c.copyState()
	size := 0
	for _, segment := range segments {
		size += cap(segment.Bytes)
	}
	if copies.bytes.Add(int64(size)); c.disk != nil {
		c.room.noteCopy(size)
	}
	return segments, func() { copies.bytes.Add(-int64(size)); unpin() }, err
}

// roomForCopy makes a state spill sooner if its copy would take more than the budget has left room for.
type roomForCopy struct {
	Disk
	held  int
	extra float64 // what the copy needs beyond that room, for each byte of state
}

// The budget leaves room for a copy of usualCopy times the state. No copy is taken to be over largestCopy times.
const usualCopy, largestCopy = 0.4, 1.5

func (r *roomForCopy) noteCopy(size int) {
	share := min(float64(size)/float64(max(r.held, 1)), largestCopy)
	r.extra = max(share-usualCopy, 0) / (1 + usualCopy)
}

// Limit implements stream.Spill.
func (r *roomForCopy) Limit(held int) int {
	r.held = held
	limit := r.Disk.Limit(held + int(r.extra*float64(held)))
	if limit == math.MaxInt {
		return limit
	}
	return int(float64(limit) / (1 + r.extra))
}
