package kafka

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"tidemark/internal/invariants"
)

// buffer is pooled memory for fetched or decompressed records, shared by the chunks that point into it.
type buffer struct {
	bytes []byte
	class int
	users atomic.Int32
}

const (
	smallestBuffer = 1 << 10
	classBits      = 3 // eight sizes to each doubling, so at most an eighth of a new buffer is wasted
)

var (
	bufferPools [32 << classBits]sync.Pool
	// bytesInUse is the size of all buffers outside the pools, in the whole process.
	bytesInUse atomic.Int64
)

// newBuffer gives at least size bytes, not zeroed, with one user.
func newBuffer(size int) *buffer {
	below := max(size, smallestBuffer) - 1
	shift := bits.Len(uint(below)) - classBits - 1
	steps := below>>shift + 1
	class := shift<<classBits + steps - 1<<classBits
	var b *buffer
	// An idle buffer of up to twice the size costs less than a new one beside it.
	for larger := class; b == nil && larger <= class+1<<classBits; larger++ {
		b, _ = bufferPools[larger].Get().(*buffer)
	}
	if b == nil {
		b = &buffer{bytes: make([]byte, steps<<shift), class: class}
	}
	b.users.Store(1)
	bytesInUse.Add(int64(len(b.bytes)))
	return b
}

func (b *buffer) share() *buffer {
	b.users.Add(1)
	return b
}

// release drops one user. It accepts nil.
func (b *buffer) release() {
	if b != nil && b.users.Add(-1) == 0 {
		bytesInUse.Add(-int64(len(b.bytes)))
		if !b.outsized() {
			invariants.Spoil(b.bytes, invariants.JunkByte)
			bufferPools[b.class].Put(b)
		}
	}
}

// outsized reports whether the buffer is too large to keep, since what lies in a pool counts against the memory limit.
func (b *buffer) outsized() bool {
	return len(b.bytes) > 4*largestFetch && int64(len(b.bytes)) > memoryLimit()/64
}
