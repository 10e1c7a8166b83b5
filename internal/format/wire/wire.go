package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// The ways in which binary data can be bad.
var (
	ErrCutShort  = errors.New("the data ends inside a value")
	errVarint    = errors.New("an integer of more than 64 bits")
	ErrTimeRange = errors.New("a timestamp outside the years 1 to 9999")
	errSparse    = fmt.Errorf("more values than bytes, past the limit of %d values and %d more for each byte", freeValues, valuesPerByte)
)

// Some values take no bytes: an Avro null, or a Protobuf field that a message leaves out. These keep the memory
// for a message in proportion to its size.
const (
	freeValues    = 4096
	valuesPerByte = 32
)

// Reader reads the parts that Avro and Protobuf have in common. After a failure every read gives zero,
// so callers check err once.
type Reader struct {
	Data  []byte
	At    int
	Err   error
	errAt int

	allowance  int  // how many more values may be built
	HasInvalid bool // some value was built as a placeholder
}

// Open starts on an event that lies in data from at on.
func (w *Reader) Open(data []byte, at int) {
	w.Data, w.At, w.Err, w.HasInvalid, w.allowance = data, at, nil, false, freeValues+valuesPerByte*len(data)
}

// Reserve reports whether n more values may be built.
func (w *Reader) Reserve(n int) bool {
	if w.allowance -= n; w.allowance < 0 {
		w.Fail(errSparse)
	}
	return w.Err == nil
}

// invalidMark starts a text that stands for a value that cannot be read. No UTF-8 has this byte.
const invalidMark = "\xff"

// Invalid gives a placeholder for a value that is well framed but cannot be read, such as text that is not UTF-8.
// The event is refused only if the placeholder ends up in its row. A map is built whole though the query may read
// one entry, and a bad value in another entry must not cost the event.
func (w *Reader) Invalid(cause error) value.Value {
	w.HasInvalid = true
	return value.Text(invalidMark + cause.Error())
}

// OrInvalid gives v or, after an error, a placeholder.
func (w *Reader) OrInvalid(v value.Value, err error) value.Value {
	if err != nil {
		return w.Invalid(err)
	}
	return v
}

// invalidIn gives the cause of the first placeholder in a value.
func invalidIn(v value.Value) error {
	if cause, found := strings.CutPrefix(v.Text(), invalidMark); found {
		return errors.New(cause)
	}
	for _, field := range v.Fields() {
		if err := cmp.Or(invalidIn(value.Text(field.Name)), invalidIn(field.Value)); err != nil {
			return err
		}
	}
	for _, element := range v.Elements() {
		if err := invalidIn(element); err != nil {
			return err
		}
	}
	return nil
}

// Check gives the cause of the first placeholder in an event's row, if it has one.
func (w *Reader) Check(row []value.Value) error {
	if !w.HasInvalid {
		return nil
	}
	w.HasInvalid = false
	return invalidIn(value.Array(row))
}

// Left is how many bytes have not been read.
func (w *Reader) Left() int { return len(w.Data) - w.At }

// Fail notes the first failure, and ends the reading.
func (w *Reader) Fail(cause error) {
	if w.Err == nil {
		w.Err, w.errAt = cause, w.At
	}
	w.At = len(w.Data)
}

// Failure is err with its position.
func (w *Reader) Failure() error { return fmt.Errorf("%w, at byte %d", w.Err, w.errAt+1) }

// The encodings that SkipQuickly knows, by their numbers in Protobuf.
const (
	VarintEncoding = iota
	Fixed64Encoding
	LengthEncoding
	OtherEncoding
)

// topBits marks the highest bit of each byte of a word.
const topBits = 0x8080808080808080

// SkipQuickly passes over the value at i if it is short, and well clear of the end; otherwise it gives -1.
// Avro doubles its lengths, to make room for a sign, and so has a lengthShift of 1. This is small enough to be inlined.
func SkipQuickly(data []byte, i int, encoding, lengthShift uint8) int {
	if i+8 > len(data) {
		return -1
	}
	word := binary.LittleEndian.Uint64(data[i:])
	switch {
	case encoding == LengthEncoding && uint8(word)&(0x80|lengthShift) == 0:
		return i + 1 + int(uint8(word)>>lengthShift)
	case encoding == Fixed64Encoding:
		return i + 8
	case encoding == VarintEncoding && ^word&topBits != 0:
		return i + 1 + bits.TrailingZeros64(^word&topBits)>>3
	}
	return -1
}

// Varint reads an unsigned integer of seven bits a byte.
func (w *Reader) Varint() uint64 {
	if w.At < len(w.Data) && w.Data[w.At] < 0x80 {
		w.At++
		return uint64(w.Data[w.At-1])
	}
	var n uint64
	for shift, i := uint(0), w.At; i < len(w.Data); shift, i = shift+7, i+1 {
		b := w.Data[i]
		if shift == 63 && b > 1 {
			w.Fail(errVarint)
			return 0
		}
		if n |= uint64(b&0x7F) << (shift & 63); b < 0x80 {
			w.At = i + 1
			return n
		}
	}
	w.Fail(ErrCutShort)
	return 0
}

// Unzigzag undoes the encoding that keeps small negative numbers short.
func Unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

// Long reads a signed varint.
func (w *Reader) Long() int64 { return Unzigzag(w.Varint()) }

// Take gives the next n bytes, or nil.
func (w *Reader) Take(n uint64) []byte {
	if n > uint64(w.Left()) {
		w.Fail(ErrCutShort)
		return nil
	}
	w.At += int(n)
	return w.Data[w.At-int(n) : w.At]
}

// Fixed32 reads four bytes, little-endian.
func (w *Reader) Fixed32() uint64 {
	if b := w.Take(4); b != nil {
		return uint64(binary.LittleEndian.Uint32(b))
	}
	return 0
}

// Fixed64 reads eight bytes, little-endian.
func (w *Reader) Fixed64() uint64 {
	if b := w.Take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Text gives text that shares b, or a placeholder if b is not UTF-8.
func (w *Reader) Text(b []byte) value.Value {
	if !isASCII(b) && !utf8.Valid(b) {
		return w.Invalid(format.ErrNotUTF8)
	}
	return value.UnsafeText(b)
}

// isASCII is a quicker test than utf8.Valid for text of 8 bytes or more. Shorter text fails it.
func isASCII(b []byte) bool {
	if len(b) < 8 {
		return false
	}
	all := binary.LittleEndian.Uint64(b[len(b)-8:])
	for ; len(b) > 8; b = b[8:] {
		all |= binary.LittleEndian.Uint64(b)
	}
	return all&topBits == 0
}

// Datetime gives the instant so many units after 1970, or a placeholder if that is no datetime.
func (w *Reader) Datetime(count int64, unit value.Time) value.Value {
	instant, ok := format.SinceEpoch(count, unit)
	if !ok {
		return w.Invalid(ErrTimeRange)
	}
	return instant
}
