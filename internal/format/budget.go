package format

import (
	"fmt"
	"math"
	"unsafe"
)

// eventBytes is what the engine needs for an event beside its row.
const eventBytes = 64

var errTooMuch = fmt.Errorf("what the query reads of it would take more than the limit of %d MiB in memory "+
	"(about a million array elements, or 300,000 events)", MaxDecodedBytes>>20)

// budget is how many more bytes of values a parser may build. Two bytes of text can stand for a value of 24,
// and a compressed byte for a thousand of those, so the size of a message says little about its cost.
//
// Going over it panics, which spares every loop of every format a way out; withinBudget catches that.
// A nil budget has no end.
type budget struct {
	left      int
	expansion int // how large a compressed message may become, if that is less than MaxMessageBytes
}

type overBudget struct{}

func (b *budget) spend(bytes int) {
	if b != nil {
		if b.left -= bytes; b.left < 0 {
			panic(overBudget{})
		}
	}
}

func (b *budget) remaining() int {
	if b == nil {
		return math.MaxInt
	}
	return b.left
}

// expansionLimit is how many bytes a parser may decompress.
func (b *budget) expansionLimit() int {
	if b == nil || b.expansion == 0 {
		return MaxMessageBytes
	}
	return min(b.expansion, MaxMessageBytes)
}

// expansionFailed gives up on a message that might have been expanded under the full limit.
func (b *budget) expansionFailed() {
	if b.expansionLimit() < MaxMessageBytes {
		panic(overBudget{})
	}
}

// withinBudget reports whether parse ran to its end. If not, the parser is left in the middle of a value.
func withinBudget(parse func()) (finished bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (overBudget{}) {
			panic(cause)
		}
	}()
	parse()
	return true
}

// push adds to the stack of items that an unfinished record or array holds, if there is room for the stack and
// for the copy that will be made of it.
func push[T any](m *Memory, stack []T, item T) []T {
	if needsRoom(len(stack)) {
		stack = makeRoom(m.budget, stack)
	}
	return append(stack, item)
}

// roomEvery is how many items a stack gains between checks.
const roomEvery = 1024

func needsRoom(items int) bool { return uint(items)%roomEvery == roomEvery-1 }

// makeRoom doubles a stack that is nearly full. Growing by a quarter, as append does, would leave five times
// its size as garbage, faster than the collector can free it.
func makeRoom[T any](b *budget, stack []T) []T {
	const more = roomEvery + 1
	most := b.remaining() / 2 / int(unsafe.Sizeof(stack[0]))
	if len(stack) > most {
		panic(overBudget{})
	}
	if cap(stack)-len(stack) >= more {
		return stack
	}
	return append(make([]T, 0, min(2*len(stack), most)+more), stack...)
}
