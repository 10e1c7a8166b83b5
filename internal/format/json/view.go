package json

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// view is JSON text that reads as zeros past its end. Zero is legal nowhere in JSON, so every
// loop stops there with no test of its own. At least 16 bytes of memory precede the end.
type view struct {
	base unsafe.Pointer
	size int
}

const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

func newView(data []byte, memory *format.Memory) view {
	if len(data) < 16 {
		padded := memory.Bytes(len(data) + 17)[16:]
		data = padded[:copy(padded, data)]
	}
	return view{unsafe.Pointer(unsafe.SliceData(data)), len(data)}
}

func (w view) at(i int) byte {
	if i < w.size {
		return *(*byte)(unsafe.Add(w.base, i))
	}
	return 0
}

// innerWord is word for a position at least 8 bytes before the end.
func (w view) innerWord(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(w.base, i))[:])
}

// word is the 8 bytes from i, the first in the lowest bits.
func (w view) word(i int) uint64 {
	if i+8 <= w.size {
		return w.innerWord(i)
	}
	return w.innerWord(w.size-8) >> (uint(i+8-w.size) * 8)
}

// tail is the last 16 bytes of a view, then zeros.
type tail [2][16]byte

func (t *tail) fill(w view) { t[0] = *(*[16]byte)(unsafe.Add(w.base, w.size-16)) }

// words is the 16 bytes from i, which is no further than the end.
func (w view) words(i int, end *tail) (low, high uint64) {
	base := w.base // Go allows no pointer past the end, even an unused one
	if over := i + 16 - w.size; over > 0 {
		base, i = unsafe.Pointer(end), over
	}
	at := unsafe.Add(base, i)
	return binary.LittleEndian.Uint64((*[16]byte)(at)[:]), binary.LittleEndian.Uint64((*[16]byte)(at)[8:])
}

// text shares the bytes from start, which lies inside the view, to end.
func (w view) text(start, end int) string {
	return unsafe.String((*byte)(unsafe.Add(w.base, start)), end-start)
}

// token gives the first byte at or after i that is not white space, and its position.
func (w view) token(i int) (byte, int) {
	for ; i < w.size; i++ {
		if c := *(*byte)(unsafe.Add(w.base, i)); c > ' ' || 1<<c&(1<<' '|1<<'\n'|1<<'\r'|1<<'\t') == uint64(0) {
			return c, i
		}
	}
	return 0, i
}

// pattern matches the start of a text by up to 16 bytes.
type pattern struct{ words, masks [2]uint64 }

var matchesNothing = pattern{words: [2]uint64{1}}

// begins reports whether a text that starts with these two words matches.
func (p *pattern) begins(low, high uint64) bool {
	return low&p.masks[0] == p.words[0] && high&p.masks[1] == p.words[1]
}

// stringStops marks the quotes, backslashes and control characters of a word. Only the lowest mark is exact.
func stringStops(word uint64) uint64 { return plainStops(word) &^ word }

// plainStops is stringStops, but marks the bytes that are not ASCII too.
func plainStops(word uint64) uint64 { return value.SpecialInJSON(word) }

// leadingDigits counts the decimal digits that a word starts with.
func leadingDigits(word uint64) int {
	return firstMark(nonDigits(word))
}

// nonDigits marks the bytes of a word that are not decimal digits. Marks above a byte that is not ASCII are not exact.
func nonDigits(word uint64) uint64 {
	word ^= '0' * eachByte
	return (word + 0x76*eachByte | word) & highBits
}

// firstMarkOfTwo is firstMark for two words, of which one has a mark. It has no branch to mispredict.
func firstMarkOfTwo(low, high uint64) int {
	empty := int64((low-1)&^low) >> 63
	return int(empty&8) + bits.TrailingZeros64(low|high&uint64(empty)|1<<63)>>3
}

// firstMark is the position of the lowest marked byte, or 8.
func firstMark(marks uint64) int { return bits.TrailingZeros64(marks) >> 3 }

// lowBytes masks the first n bytes of a word.
func lowBytes(n int) uint64 { return 1<<(uint(n)*8) - 1 }
