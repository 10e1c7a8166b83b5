package protobuf

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tidemark/internal/format"
	"tidemark/internal/format/connect"
	"tidemark/internal/format/wire"
	"tidemark/internal/value"
)

var errBadTag = errors.New("an invalid field tag")

// protoReader walks Protobuf's binary encoding.
type protoReader struct {
	wire.Reader
	memory  *format.Memory
	top     []value.Field // of the event
	pending []protoPart   // of the messages being built
	names   format.NameMerger
}

// protoPart is one element of a repeated field, or one piece of an embedded message. Both may lie scattered
// through a message, so they are gathered at its end.
type protoPart struct {
	field      *protoField
	element    value.Value
	start, end int
}

// event reads the bytes from start to the end of data into row.
func (r *protoReader) event(m *protoMessage, wanted *format.Selection, data []byte, start int, row []value.Value) error {
	r.Open(data, start)
	r.top = append(r.top[:0], m.defaults...)
	fields := r.top
	r.readFields(m, fields, 1)
	if len(r.pending) > 0 {
		r.gather(fields, 0, 1)
	}
	if r.Err != nil {
		return fmt.Errorf("the message does not fit the Protobuf schema: %w", r.Failure())
	}
	if wanted.Whole() || m.mapping != asRecord {
		wanted.Fill(row, value.Record(r.memory.CopyFields(fields)))
		return r.Check(row)
	}
	for i, field := range m.fields {
		if field.wanted != nil {
			field.wanted.Set(row, fields[i].Value)
		}
	}
	return r.Check(row)
}

// readFields reads to the end of r.data. Scalars go into fields, and everything else onto r.pending.
func (r *protoReader) readFields(m *protoMessage, fields []value.Field, depth int) {
	for r.At < len(r.Data) {
		tag := uint64(r.Data[r.At])
		if tag < 0x80 {
			r.At++
		} else {
			tag = r.Varint()
		}
		f, wireType := m.field(tag>>3), protowire.Type(tag&7)
		switch {
		case f == nil:
			if end := wire.SkipQuickly(r.Data, r.At, uint8(wireType), 0); uint(end) <= uint(len(r.Data)) && tag-8 < 1<<30 {
				r.At = end
			} else {
				r.skipField(tag)
			}
		case wireType == f.wireType && f.plain:
			fields[f.slot].Value = r.scalar(f)
		case f.unread:
			r.unsetRivals(f, fields)
			r.skipField(tag)
		case wireType == f.wireType:
			r.readField(f, fields, depth)
		case wireType == protowire.BytesType && f.repeated:
			r.readPacked(f)
		default:
			r.Fail(fmt.Errorf("the field %s is not encoded as a %s", m.defaults[f.slot].Name, f.kind))
		}
	}
}

func (r *protoReader) skipField(tag uint64) {
	if tag < 8 || tag>>3 > uint64(protowire.MaxValidNumber) {
		r.Fail(errBadTag)
		return
	}
	switch wireType := protowire.Type(tag & 7); wireType {
	case protowire.VarintType:
		r.Varint()
	case protowire.Fixed64Type:
		r.Take(8)
	case protowire.BytesType:
		r.Take(r.Varint())
	case protowire.Fixed32Type:
		r.Take(4)
	default:
		if size := protowire.ConsumeFieldValue(protowire.Number(tag>>3), wireType, r.Data[r.At:]); size < 0 {
			r.Fail(errBadTag)
		} else {
			r.At += size
		}
	}
}

func (r *protoReader) readField(f *protoField, fields []value.Field, depth int) {
	r.unsetRivals(f, fields)
	switch {
	case f.message == nil && !f.repeated:
		fields[f.slot].Value = r.scalar(f)
	case f.message == nil:
		r.pending = format.Push(r.memory, r.pending, protoPart{field: f, element: r.scalar(f)})
	default:
		size := len(r.Take(r.Varint()))
		part := protoPart{field: f, start: r.At - size, end: r.At}
		if f.repeated {
			part.element = r.embedded([]protoPart{part}, depth+2)
		} else {
			fields[f.slot].Value = value.Record(nil) // marks the field as set
		}
		r.pending = format.Push(r.memory, r.pending, part)
	}
}

func (r *protoReader) unsetRivals(f *protoField, fields []value.Field) {
	for _, rival := range f.rivals {
		r.unset(fields, rival)
	}
}

// unset clears a field of a oneof, since another has been set after it. The part that it adds cuts off
// the field's pieces so far from any that follow.
func (r *protoReader) unset(fields []value.Field, slot int) {
	if !fields[slot].Value.IsNull() {
		fields[slot].Value = value.Null
		r.pending = format.Push(r.memory, r.pending, protoPart{field: &protoField{slot: slot}})
	}
}

// within runs read on a part of the data, then returns to where the reader stood.
func (r *protoReader) within(start, end int, read func()) {
	data, at := r.Data, r.At
	r.Data, r.At = data[:end], start
	read()
	if r.Data, r.At = data, at; r.Err != nil {
		r.At = len(data)
	}
}

func (r *protoReader) readPacked(f *protoField) {
	size := len(r.Take(r.Varint()))
	r.within(r.At-size, r.At, func() {
		for r.Left() > 0 {
			r.pending = format.Push(r.memory, r.pending, protoPart{field: f, element: r.scalar(f)})
		}
	})
}

func (r *protoReader) scalar(f *protoField) value.Value {
	var n uint64
	switch f.wireType {
	case protowire.VarintType:
		n = r.Varint()
	case protowire.Fixed32Type:
		n = r.Fixed32()
	case protowire.Fixed64Type:
		n = r.Fixed64()
	default:
		if f.kind == protoreflect.StringKind {
			return r.Text(r.Take(r.Varint()))
		}
		return r.memory.Base64(r.Take(r.Varint()))
	}
	switch f.kind {
	case protoreflect.DoubleKind:
		return format.Finite(math.Float64frombits(n))
	case protoreflect.FloatKind:
		return format.Widened(math.Float32frombits(uint32(n)))
	case protoreflect.BoolKind:
		return value.Bit(n != 0)
	case protoreflect.EnumKind:
		return f.symbol(protoreflect.EnumNumber(n))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return value.Bigint(int64(int32(n)))
	case protoreflect.Uint32Kind:
		return value.Bigint(int64(uint32(n)))
	case protoreflect.Sint32Kind:
		return value.Bigint(wire.Unzigzag(uint64(uint32(n))))
	case protoreflect.Sint64Kind:
		return value.Bigint(wire.Unzigzag(n))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return r.memory.Unsigned(n)
	}
	return value.Bigint(int64(n))
}

// embedded builds one message from its pieces, which Protobuf merges.
func (r *protoReader) embedded(pieces []protoPart, depth int) value.Value {
	if depth > format.MaxDepth {
		r.Fail(format.ErrTooDeep)
	}
	m, base := pieces[0].field.message, len(r.pending)
	if !r.Reserve(len(m.defaults)) {
		return value.Null
	}
	fields := r.memory.CopyFields(m.defaults)
	for i := 0; i < len(pieces) && r.Err == nil; i++ {
		r.within(pieces[i].start, pieces[i].end, func() { r.readFields(m, fields, depth) })
	}
	r.gather(fields, base, depth)
	switch m.mapping {
	case asWrapper:
		return fields[0].Value
	case asTimestamp:
		second, ok := format.SinceEpoch(fields[0].Value.Bigint(), value.Second)
		if !ok {
			return r.Invalid(wire.ErrTimeRange)
		}
		return r.Datetime(int64(second.Datetime()-value.UnixEpoch)+fields[1].Value.Bigint()/100, value.Tick)
	case asDecimal:
		return r.OrInvalid(connect.Type{Name: connect.VariableScaleDecimal}.Convert(value.Record(fields), r.memory))
	case asDate:
		return dateOf(value.Record(fields))
	case asTimeOfDay:
		return millisecondOfDay(value.Record(fields))
	default:
		return value.Record(fields)
	}
}

// gather moves the pending parts from base on into their fields.
func (r *protoReader) gather(fields []value.Field, base, depth int) {
	parts := r.pending[base:]
	slices.SortStableFunc(parts, func(a, b protoPart) int { return a.field.slot - b.field.slot })
	for len(parts) > 0 && r.Err == nil {
		f, n := parts[0].field, 1
		for n < len(parts) && parts[n].field == f {
			n++
		}
		cutOff := n < len(parts) && parts[n].field.slot == f.slot
		if f.repeated {
			fields[f.slot].Value = r.collection(parts[:n])
		} else if f.message != nil && !cutOff {
			fields[f.slot].Value = r.embedded(parts[:n], depth+1)
		}
		parts = parts[n:]
	}
	r.pending = r.pending[:base]
}

func (r *protoReader) collection(parts []protoPart) value.Value {
	if !parts[0].field.isMap {
		elements := r.memory.Values(len(parts))
		for i := range parts {
			elements[i] = parts[i].element
		}
		return value.Array(elements)
	}
	entries := r.memory.Fields(len(parts))
	for i := range parts {
		key, entry := parts[i].element.Fields()[0].Value, parts[i].element.Fields()[1].Value
		if key.Kind() != value.KindText {
			key = value.UnsafeText(value.AppendPlain(r.memory.Bytes(len("-9223372036854775808"))[:0], key))
		}
		entries[i] = value.Field{Name: key.Text(), Value: entry}
	}
	return value.Record(r.names.Merge(entries))
}
