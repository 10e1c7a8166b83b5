package format

import (
	"fmt"
	"math"
	"unsafe"
)

// eventBytes is what the engine needs for an event beside its row.
const eventBytes = 64

// ErrTooMuch is the error for a message that exhausts a whole budget.
var ErrTooMuch = fmt.Errorf("what the query reads of it would take more than the limit of %d MiB in memory "+
	"(about a million array elements, or 300,000 events)", MaxDecodedBytes>>20)

// Budget is how many more bytes of values a parser may build. Two bytes of text can stand for a value of 24,
// and a compressed byte for a thousand of those, so the size of a message says little about its cost.
//
// Going over it panics and WithinBudget recovers, so that no loop of any format needs to test for it.
// A nil budget has no limit.
type Budget struct {
	Left      int
	expansion int // how large a compressed message may become, if that is less than MaxMessageBytes
}

type overBudget struct{}

// Spend takes bytes from the budget, or gives them back if the number is negative.
func (b *Budget) Spend(bytes int) {
	if b != nil {
		if b.Left -= bytes; b.Left < 0 {
			panic(overBudget{})
		}
	}
}

// Remaining is how many bytes are left.
func (b *Budget) Remaining() int {
	if b == nil {
		return math.MaxInt
	}
	return b.Left
}

// ExpansionLimit is how many bytes a parser may decompress.
func (b *Budget) ExpansionLimit() int {
	if b == nil || b.expansion == 0 {
		return MaxMessageBytes
	}
	return min(b.expansion, MaxMessageBytes)
}

// ExpansionFailed is called when a message cannot be decompressed. If the limit was below the full one, the message
// may be good, so this counts as going over the budget, and the message is tried again with more.
func (b *Budget) ExpansionFailed() {
	if b.ExpansionLimit() < MaxMessageBytes {
		panic(overBudget{})
	}
}

// WithinBudget reports whether parse ran to its end. If not, the parser is left in the middle of a value.
func WithinBudget(parse func()) (finished bool) {
	defer func() {
		if cause := recover(); cause != nil && cause != (overBudget{}) {
			panic(cause)
		}
	}()
	parse()
	return true
}

// Push adds to the stack of items that an unfinished record or array holds, if there is room for the stack and
// for the copy that will be made of it.
func Push[T any](m *Memory, stack []T, item T) []T {
	if NeedsRoom(len(stack)) {
		stack = MakeRoom(m.Budget, stack)
	}
	return append(stack, item)
}

// roomEvery is how many items a stack gains between checks.
const roomEvery = 1024

// NeedsRoom reports whether a stack of so many items is due for MakeRoom.
func NeedsRoom(items int) bool { return uint(items)%roomEvery == roomEvery-1 }

// MakeRoom doubles a stack that is nearly full. Growing by a quarter, as append does, would leave five times
// its size as garbage, faster than the collector can free it.
func MakeRoom[T any](b *Budget, stack []T) []T {
	const more = roomEvery + 1
	most := b.Remaining() / 2 / int(unsafe.Sizeof(stack[0]))
	if len(stack) > most {
		panic(overBudget{})
	}
	if cap(stack)-len(stack) >= more {
		return stack
	}
	return append(make([]T, 0, min(2*len(stack), most)+more), stack...)
}
