// Package value holds the SQL values, which every other package builds on: Value and Time, how they are parsed,
// printed and compared as keys, and their binary form (Encoder and Decoder).
//
// A text, record or array does not own its contents. They usually lie in a fetch buffer or a decoder's Arena, which
// is reused after the batch. So whoever keeps a value for longer copies it, with Clone or into an Arena of its own.
package value

import (
	"math"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// Kind is the SQL type of a value. A type belongs to a value, not to a column.
type Kind uint8

// The kinds. Their numbers are stored in checkpoints.
const (
	KindNull Kind = iota
	KindBigint
	KindFloat
	KindText
	KindDatetime
	KindBit
	KindRecord
	KindArray
)

var kindNames = [...]string{"null", "bigint", "float", "nvarchar(max)", "datetime", "bit", "record", "array"}

// String is the type's name in the query language.
func (k Kind) String() string { return kindNames[k] }

// Value is one immutable SQL value, three words wide. The zero Value is NULL.
//
// Text may point into a fetch buffer that is reused after its batch: Clone a value before keeping it.
type Value struct {
	_    [0]func()      // == would compare addresses, so it does not compile
	data unsafe.Pointer // the contents of a text, record or array
	bits uint64         // a scalar, or the length of data
	kind Kind
}

// Field is one named value of a record.
type Field struct {
	Name  string
	Value Value
}

// Null is the SQL NULL.
var Null Value

// Bigint makes a 64-bit integer.
func Bigint(n int64) Value { return Value{bits: uint64(n), kind: KindBigint} }

// Float makes a float, which must be finite.
func Float(f float64) Value { return Value{bits: math.Float64bits(f), kind: KindFloat} }

// Datetime makes an instant.
func Datetime(t Time) Value { return Value{bits: uint64(t), kind: KindDatetime} }

// Bit makes a 1 or a 0.
func Bit(set bool) Value {
	if set {
		return Value{bits: 1, kind: KindBit}
	}
	return Value{kind: KindBit}
}

// Text makes a string.
func Text(s string) Value {
	return Value{data: unsafe.Pointer(unsafe.StringData(s)), bits: uint64(len(s)), kind: KindText}
}

// UnsafeText makes a string that shares b, which must not change while the value is in use.
func UnsafeText(b []byte) Value {
	return Value{data: unsafe.Pointer(unsafe.SliceData(b)), bits: uint64(len(b)), kind: KindText}
}

// UnsafeBytes views s as bytes, which must not be changed.
func UnsafeBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Record makes a record that shares fields.
func Record(fields []Field) Value {
	return Value{data: unsafe.Pointer(unsafe.SliceData(fields)), bits: uint64(len(fields)), kind: KindRecord}
}

// Array makes an array that shares elements.
func Array(elements []Value) Value {
	return Value{data: unsafe.Pointer(unsafe.SliceData(elements)), bits: uint64(len(elements)), kind: KindArray}
}

// Kind is the value's type.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether the value is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Bigint reads a bigint, or a bit as 1 or 0.
func (v Value) Bigint() int64 { return int64(v.bits) }

// Float reads a float.
func (v Value) Float() float64 { return math.Float64frombits(v.bits) }

// Datetime reads a datetime.
func (v Value) Datetime() Time { return Time(v.bits) }

// Bit reads a bit.
func (v Value) Bit() bool { return v.bits != 0 }

// Text reads a string; other kinds give "".
func (v Value) Text() string {
	if v.kind != KindText {
		return ""
	}
	return unsafe.String((*byte)(v.data), v.bits)
}

// Fields reads a record; other kinds give nil.
func (v Value) Fields() []Field {
	if v.kind != KindRecord {
		return nil
	}
	return unsafe.Slice((*Field)(v.data), v.bits)
}

// Elements reads an array; other kinds give nil.
func (v Value) Elements() []Value {
	if v.kind != KindArray {
		return nil
	}
	return unsafe.Slice((*Value)(v.data), v.bits)
}

// Lookup finds a record's field by name: the one spelled exactly so, or else the first in any letter case.
// Other kinds have no fields.
func (v Value) Lookup(name string) (Value, bool) {
	fields := v.Fields()
	if i := FieldIndex(fields, name); i >= 0 {
		return fields[i].Value, true
	}
	return Null, false
}

// FieldIndex is the position of the field that Lookup finds, or -1.
func FieldIndex(fields []Field, name string) int {
	found := -1
	for i := range fields {
		switch other := fields[i].Name; {
		case other != "" && name != "" && other[0]|name[0] < utf8.RuneSelf && (other[0]^name[0])&^0x20 != 0:
			// Most names are told apart by their first letters, without a call.
		case other == name:
			return i
		case found < 0 && strings.EqualFold(other, name):
			found = i
		}
	}
	return found
}

// At follows a path of field names, giving NULL where it leads nowhere.
func (v Value) At(path ...string) Value {
	for _, name := range path {
		v, _ = v.Lookup(name)
	}
	return v
}

// Size estimates the bytes that the value holds, itself included.
func (v Value) Size() int { return int(unsafe.Sizeof(v)) + v.ContentSize() }

// String is the value as JSON, for messages.
func (v Value) String() string { return string(AppendJSON(nil, v)) }
