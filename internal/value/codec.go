package value

import (
	"encoding/binary"
	"errors"
)

// ErrCorrupt reports bytes that no Encoder wrote.
var ErrCorrupt = errors.New("the stored bytes are cut short or malformed")

// Encoder writes the binary form used by checkpoints, the journal and the internal topic. Integers are
// varints, a string is its length and bytes, and a value is its kind and contents.
type Encoder struct{ Bytes []byte }

// Uint writes an unsigned integer.
func (e *Encoder) Uint(n uint64) { e.Bytes = binary.AppendUvarint(e.Bytes, n) }

// Int writes a signed integer.
func (e *Encoder) Int(n int64) { e.Bytes = binary.AppendVarint(e.Bytes, n) }

// Len writes the number of items that follow, each of at least one byte.
func (e *Encoder) Len(n int) { e.Uint(uint64(n)) }

// Word writes 64 bits that a varint would not shorten.
func (e *Encoder) Word(n uint64) { e.Bytes = binary.LittleEndian.AppendUint64(e.Bytes, n) }

// Time writes an instant.
func (e *Encoder) Time(t Time) { e.Word(uint64(t)) }

// Bool writes a flag.
func (e *Encoder) Bool(set bool) { e.Uint(Bit(set).bits) }

// Text writes a string.
func (e *Encoder) Text(s string) {
	e.Len(len(s))
	e.Bytes = append(e.Bytes, s...)
}

// Blob writes a byte string.
func (e *Encoder) Blob(b []byte) { e.Text(UnsafeText(b).Text()) }

// Value writes a value.
func (e *Encoder) Value(v Value) { e.Bytes = appendValue(e.Bytes, v) }

// appendValue keeps the slice in registers, which through an Encoder it could not.
func appendValue(b []byte, v Value) []byte {
	b = append(b, byte(v.kind))
	switch v.kind {
	case KindNull:
	case KindBigint, KindBit:
		b = binary.AppendVarint(b, v.Bigint())
	case KindFloat, KindDatetime:
		b = binary.LittleEndian.AppendUint64(b, v.bits)
	case KindText:
		b = append(binary.AppendUvarint(b, v.bits), v.Text()...)
	case KindArray:
		b = binary.AppendUvarint(b, v.bits)
		for _, element := range v.Elements() {
			b = appendValue(b, element)
		}
	case KindRecord:
		b = binary.AppendUvarint(b, v.bits)
		fields := v.Fields()
		for i := range fields {
			b = append(binary.AppendUvarint(b, uint64(len(fields[i].Name))), fields[i].Name...)
			b = appendValue(b, fields[i].Value)
		}
	}
	return b
}

// Row writes a list of values.
func (e *Encoder) Row(row []Value) {
	e.Len(len(row))
	for _, v := range row {
		e.Value(v)
	}
}

// Decoder reads what an Encoder wrote. After a failure every read gives zero, so callers check Err once.
type Decoder struct {
	Bytes  []byte
	arena  Arena
	failed bool
}

// Err is ErrCorrupt if any read failed.
func (d *Decoder) Err() error {
	if d.failed {
		return ErrCorrupt
	}
	return nil
}

// Fail marks the input as corrupt.
func (d *Decoder) Fail() { d.Bytes, d.failed = nil, true }

// Uint reads an unsigned integer.
func (d *Decoder) Uint() uint64 {
	n, size := binary.Uvarint(d.Bytes)
	if size <= 0 {
		d.Fail()
		return 0
	}
	d.Bytes = d.Bytes[size:]
	return n
}

// Int reads a signed integer.
func (d *Decoder) Int() int64 {
	zigzag := d.Uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

// Len reads a number of items, refusing more than the remaining bytes could hold.
func (d *Decoder) Len() int {
	n := d.Uint()
	if n > uint64(len(d.Bytes)) {
		d.Fail()
		return 0
	}
	return int(n)
}

// Word reads 64 bits.
func (d *Decoder) Word() uint64 {
	if len(d.Bytes) < 8 {
		d.Fail()
		return 0
	}
	n := binary.LittleEndian.Uint64(d.Bytes)
	d.Bytes = d.Bytes[8:]
	return n
}

// Time reads an instant.
func (d *Decoder) Time() Time { return Time(d.Word()) }

// Bool reads a flag.
func (d *Decoder) Bool() bool { return d.Uint() != 0 }

// Blob reads a byte string, which shares the decoder's bytes.
func (d *Decoder) Blob() []byte {
	n := d.Len()
	blob := d.Bytes[:n:n]
	d.Bytes = d.Bytes[n:]
	return blob
}

// Text reads a string into memory of its own.
func (d *Decoder) Text() string { return d.arena.String(UnsafeText(d.Blob()).Text()) }

// Value reads a value, which shares nothing with the decoder's bytes.
func (d *Decoder) Value() Value {
	switch kind := Kind(d.Uint()); kind {
	case KindNull:
		return Null
	case KindBigint, KindBit:
		return Value{bits: uint64(d.Int()), kind: kind}
	case KindFloat, KindDatetime:
		return Value{bits: d.Word(), kind: kind}
	case KindText:
		return Text(d.Text())
	case KindArray:
		return Array(d.Row())
	case KindRecord:
		fields := d.arena.Fields(d.Len())
		for i := range fields {
			fields[i] = Field{Name: d.Text(), Value: d.Value()}
		}
		return Record(fields)
	default:
		d.Fail()
		return Null
	}
}

// Row reads a list of values.
func (d *Decoder) Row() []Value {
	row := d.arena.Values(d.Len())
	for i := range row {
		row[i] = d.Value()
	}
	return row
}
