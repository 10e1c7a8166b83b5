package task

import (
	"math"

	"tidemark/internal/stream/state"
)

// roomForCopy is a Disk that makes a state spill sooner if its copy would be large. A checkpoint holds a copy until it is
// stored, and spilling begins with one. Counts shrink to a third in it, but long texts do not shrink at all.
type roomForCopy struct {
	Disk
	held  int
	share float64 // the size of a copy, for each byte of state
}

// The budget leaves room for a copy of usualCopy times the state. Until a checkpoint has measured one, it is taken to be the largest.
const usualCopy, largestCopy = 0.4, 1.25

func (r *roomForCopy) measure(copied []state.Segment) {
	size := 0
	for _, segment := range copied {
		size += cap(segment.Bytes)
	}
	r.share = min(float64(size)/float64(max(r.held, 1)), largestCopy)
}

// Limit implements stream.Spill.
func (r *roomForCopy) Limit(held int) int {
	weight := (1 + max(r.share, usualCopy)) / (1 + usualCopy)
	r.held = held
	limit := r.Disk.Limit(int(weight * float64(held)))
	if limit == math.MaxInt {
		return limit
	}
	return int(float64(limit) / weight)
}
