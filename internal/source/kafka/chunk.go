package kafka

import (
	"slices"
	"sync"

	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// A chunk's bytes, messages and rows together fit in a core's second-level cache.
const (
	chunkMessages = 1024
	chunkBytes    = 256 << 10
)

// chunk is a source.Chunk with what it takes to reuse it.
type chunk struct {
	source.Chunk
	buffers       []*buffer
	fields        []value.Field // of the messages' headers
	size          int           // bytes of records
	broken        bool          // its one message stands for a batch that cannot be read
	decoded       bool          // guarded by Log.mu
	deferred      bool          // no worker will decode it; guarded by Log.mu
	large         bool          // its first message needs a permit
	releasePermit func()        // set while it holds one
	touched       byte          // keeps the compiler from dropping the reads ahead
}

var chunkPool sync.Pool

func newChunk() *chunk {
	c, _ := chunkPool.Get().(*chunk)
	if c == nil {
		c = new(chunk)
		c.Events.Messages = make([]record.Message, 0, chunkMessages)
		c.Release = c.release
	}
	return c
}

func (c *chunk) release() {
	for _, b := range c.buffers {
		b.release()
	}
	if c.releasePermit != nil {
		defer c.releasePermit()
	}
	if c.releasePermit != nil || c.large || slices.ContainsFunc(c.buffers, (*buffer).outsized) {
		return // in the pool, it would keep all that it points to alive
	}
	clear(c.buffers)
	*c = chunk{
		Chunk:   source.Chunk{Events: record.Events{Messages: c.Events.Messages[:0], Values: c.Events.Values[:0], Scratch: c.Events.Scratch}, Release: c.Release},
		buffers: c.buffers[:0], fields: c.fields[:0],
	}
	chunkPool.Put(c)
}

// hold keeps a buffer for as long as the chunk.
func (c *chunk) hold(b *buffer) {
	if n := len(c.buffers); n == 0 || c.buffers[n-1] != b {
		c.buffers = append(c.buffers, b.share())
	}
}

// takesMore reports whether the chunk should go on into the next batch, which lies in that buffer.
// It does not if it would then pin two large buffers.
func (c *chunk) takesMore(next *buffer) bool {
	if len(c.buffers) == 0 {
		return true
	}
	last := c.buffers[len(c.buffers)-1]
	return !c.full() && (last == next || len(last.bytes) < chunkBytes)
}

func (c *chunk) full() bool {
	return len(c.Events.Messages) == chunkMessages || c.size >= chunkBytes
}
