package format

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strings"
	"unicode/utf8"

	"tidemark/internal/value"
)

var (
	errCutShort  = errors.New("the data ends inside a value")
	errVarint    = errors.New("an integer of more than 64 bits")
	errLeftOver  = errors.New("bytes are left over")
	errTimeRange = errors.New("a timestamp outside the years 1 to 9999")
	errSparse    = fmt.Errorf("more values than bytes, past the limit of %d values and %d more for each byte", freeValues, valuesPerByte)
)

// Some values take no bytes: an Avro null, or a Protobuf field that a message leaves out. These keep the memory
// for a message in proportion to its size.
const (
	freeValues    = 4096
	valuesPerByte = 32
)

// wire reads the parts that Avro and Protobuf have in common. After a failure every read gives zero,
// so callers check err once.
type wire struct {
	data  []byte
	at    int
	err   error
	errAt int

	allowance int  // how many more values may be built
	flawed    bool // some value was built as a flaw
}

func (w *wire) open(data []byte, at int) {
	w.data, w.at, w.err, w.flawed, w.allowance = data, at, nil, false, freeValues+valuesPerByte*len(data)
}

// afford reports whether n more values may be built.
func (w *wire) afford(n int) bool {
	if w.allowance -= n; w.allowance < 0 {
		w.fail(errSparse)
	}
	return w.err == nil
}

// flawMark starts a text that stands for a value that cannot be read. No UTF-8 has this byte.
const flawMark = "\xff"

// flaw stands in for a value that is well framed but cannot be read. It costs the event only if it ends up in the
// row: a map is built whole, though the query may read one entry.
func (w *wire) flaw(cause error) value.Value {
	w.flawed = true
	return value.Text(flawMark + cause.Error())
}

func (w *wire) orFlaw(v value.Value, err error) value.Value {
	if err != nil {
		return w.flaw(err)
	}
	return v
}

// flawIn gives the cause of the first flaw in a value.
func flawIn(v value.Value) error {
	if cause, found := strings.CutPrefix(v.Text(), flawMark); found {
		return errors.New(cause)
	}
	for _, field := range v.Fields() {
		if err := cmp.Or(flawIn(value.Text(field.Name)), flawIn(field.Value)); err != nil {
			return err
		}
	}
	for _, element := range v.Elements() {
		if err := flawIn(element); err != nil {
			return err
		}
	}
	return nil
}

// check gives the flaw in an event's row, if it has one.
func (w *wire) check(row []value.Value) error {
	if !w.flawed {
		return nil
	}
	w.flawed = false
	return flawIn(value.Array(row))
}

func (w *wire) left() int { return len(w.data) - w.at }

func (w *wire) fail(cause error) {
	if w.err == nil {
		w.err, w.errAt = cause, w.at
	}
	w.at = len(w.data)
}

// failure is err with its position.
func (w *wire) failure() error { return fmt.Errorf("%w, at byte %d", w.err, w.errAt+1) }

// The encodings that skipQuickly knows, by their numbers in Protobuf.
const (
	varintEncoding = iota
	fixed64Encoding
	lengthEncoding
	otherEncoding
)

// skipQuickly passes over the value at i if it is short, and well clear of the end; otherwise it gives failed.
// Avro doubles its lengths, to make room for a sign, and so has a lengthShift of 1. This is small enough to be inlined.
func skipQuickly(data []byte, i int, encoding, lengthShift uint8) int {
	if i+8 > len(data) {
		return failed
	}
	word := binary.LittleEndian.Uint64(data[i:])
	switch {
	case encoding == lengthEncoding && uint8(word)&(0x80|lengthShift) == 0:
		return i + 1 + int(uint8(word)>>lengthShift)
	case encoding == fixed64Encoding:
		return i + 8
	case encoding == varintEncoding && ^word&highBits != 0:
		return i + 1 + bits.TrailingZeros64(^word&highBits)>>3
	}
	return failed
}

func (w *wire) varint() uint64 {
	if w.at < len(w.data) && w.data[w.at] < 0x80 {
		w.at++
		return uint64(w.data[w.at-1])
	}
	var n uint64
	for shift, i := uint(0), w.at; i < len(w.data); shift, i = shift+7, i+1 {
		b := w.data[i]
		if shift == 63 && b > 1 {
			w.fail(errVarint)
			return 0
		}
		if n |= uint64(b&0x7F) << (shift & 63); b < 0x80 {
			w.at = i + 1
			return n
		}
	}
	w.fail(errCutShort)
	return 0
}

func unzigzag(n uint64) int64 { return int64(n>>1) ^ -int64(n&1) }

func (w *wire) long() int64 { return unzigzag(w.varint()) }

// take gives the next n bytes, or nil.
func (w *wire) take(n uint64) []byte {
	if n > uint64(w.left()) {
		w.fail(errCutShort)
		return nil
	}
	w.at += int(n)
	return w.data[w.at-int(n) : w.at]
}

func (w *wire) fixed32() uint64 {
	if b := w.take(4); b != nil {
		return uint64(binary.LittleEndian.Uint32(b))
	}
	return 0
}

func (w *wire) fixed64() uint64 {
	if b := w.take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

func (w *wire) text(b []byte) value.Value {
	if !isASCII(b) && !utf8.Valid(b) {
		return w.flaw(errNotUTF8)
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
	return all&highBits == 0
}

func (w *wire) datetime(count int64, unit value.Time) value.Value {
	instant, ok := sinceEpoch(count, unit)
	if !ok {
		return w.flaw(errTimeRange)
	}
	return instant
}

// sinceEpoch converts a count of units, each of the given span, since 1970.
func sinceEpoch(count int64, unit value.Time) (_ value.Value, valid bool) {
	if unit == nanosecond {
		count, unit = count/100, value.Tick
	}
	// The product is taken as a float too, where it cannot overflow.
	t := value.UnixEpoch + value.Time(count)*unit
	return value.Datetime(t), math.Abs(float64(count)*float64(unit)) <= float64(value.MaxTime) && t.Valid()
}

// finite gives NULL for NaN and the infinities, which the query language lacks.
func finite(f float64) value.Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return value.Null
	}
	return value.Float(f)
}

func (m *Memory) base64(b []byte) value.Value {
	text := m.bytes.take(base64.StdEncoding.EncodedLen(len(b)))
	base64.StdEncoding.Encode(text, b)
	return value.UnsafeText(text)
}
