package format

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// window is a view of JSON text that reads as zeros past its end. Zero is legal nowhere in JSON, so every
// loop stops there with no test of its own. At least 8 bytes of memory precede the end.
type window struct {
	base unsafe.Pointer
	size int
}

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

func newWindow(data []byte, memory *Memory) window {
	if len(data) < 8 {
		padded := memory.bytes.take(len(data) + 9)[8:]
		data = padded[:copy(padded, data)]
	}
	return window{unsafe.Pointer(unsafe.SliceData(data)), len(data)}
}

func (w window) at(i int) byte {
	if i < w.size {
		return *(*byte)(unsafe.Add(w.base, i))
	}
	return 0
}

// word is the 8 bytes from i, the first in the lowest bits.
func (w window) word(i int) uint64 {
	if i+8 <= w.size {
		return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(w.base, i))[:])
	}
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(w.base, w.size-8))[:]) >> (uint(i+8-w.size) * 8)
}

// text shares the bytes from start, which lies inside the window, to end.
func (w window) text(start, end int) string {
	return unsafe.String((*byte)(unsafe.Add(w.base, start)), end-start)
}

// token gives the first byte at or after i that is not white space, and its position.
func (w window) token(i int) (byte, int) {
	for ; i < w.size; i++ {
		if c := *(*byte)(unsafe.Add(w.base, i)); c > ' ' || 1<<c&(1<<' '|1<<'\n'|1<<'\r'|1<<'\t') == uint64(0) {
			return c, i
		}
	}
	return 0, i
}

// stringStops marks the quotes, backslashes and control characters of a word. Only the lowest mark is exact.
// Flipping bit 1 moves the quote next to the control characters, so that one subtraction finds both.
func stringStops(word uint64) uint64 {
	return ((word ^ 0x02*eachByte - 0x21*eachByte) | (word ^ '\\'*eachByte - eachByte)) &^ word & highBits
}

// leadingDigits counts the decimal digits that a word starts with.
func leadingDigits(word uint64) int {
	word ^= '0' * eachByte
	return firstMark((word + 0x76*eachByte | word) & highBits)
}

// firstMark is the position of the lowest marked byte, or 8.
func firstMark(marks uint64) int { return bits.TrailingZeros64(marks) >> 3 }

// lowBytes masks the first n bytes of a word.
func lowBytes(n int) uint64 { return 1<<(uint(n)*8) - 1 }
