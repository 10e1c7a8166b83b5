package format

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tidemark/internal/value"
)

var errBadTag = errors.New("an invalid field tag")

// protoReader walks Protobuf's binary encoding.
type protoReader struct {
	wire
	memory  *Memory
	top     []value.Field // of the event
	pending []protoPart   // of the messages being built
	names   nameChecker
}

// protoPart is one element of a repeated field, or one piece of an embedded message. Both may lie scattered
// through a message, so they are gathered at its end.
type protoPart struct {
	field      *protoField
	element    value.Value
	start, end int
}

// event reads the bytes from start to the end of data into row.
func (r *protoReader) event(m *protoMessage, wanted *selection, data []byte, start int, row []value.Value) error {
	r.open(data, start)
	r.top = append(r.top[:0], m.defaults...)
	fields := r.top
	r.readFields(m, fields, 1)
	if len(r.pending) > 0 {
		r.gather(fields, 0, 1)
	}
	if r.err != nil {
		return fmt.Errorf("the message does not fit the Protobuf schema: %w", r.failure())
	}
	if wanted.whole() || m.shape != shapeRecord {
		wanted.fill(row, value.Record(r.memory.fields.copyOf(fields)))
		return r.check(row)
	}
	for i, field := range m.fields {
		if field.wanted != nil {
			field.wanted.set(row, fields[i].Value)
		}
	}
	return r.check(row)
}

// readFields reads to the end of r.data. Scalars go into fields, and everything else onto r.pending.
func (r *protoReader) readFields(m *protoMessage, fields []value.Field, depth int) {
	for r.at < len(r.data) {
		tag := uint64(r.data[r.at])
		if tag < 0x80 {
			r.at++
		} else {
			tag = r.varint()
		}
		f, wireType := m.field(tag>>3), protowire.Type(tag&7)
		switch {
		case f == nil:
			if end := skipQuickly(r.data, r.at, uint8(wireType), 0); uint(end) <= uint(len(r.data)) && tag-8 < 1<<30 {
				r.at = end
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
			r.fail(fmt.Errorf("the field %s is not encoded as a %s", m.defaults[f.slot].Name, f.kind))
		}
	}
}

func (r *protoReader) skipField(tag uint64) {
	if tag < 8 || tag>>3 > uint64(protowire.MaxValidNumber) {
		r.fail(errBadTag)
		return
	}
	switch wireType := protowire.Type(tag & 7); wireType {
	case protowire.VarintType:
		r.varint()
	case protowire.Fixed64Type:
		r.take(8)
	case protowire.BytesType:
		r.take(r.varint())
	case protowire.Fixed32Type:
		r.take(4)
	default:
		if size := protowire.ConsumeFieldValue(protowire.Number(tag>>3), wireType, r.data[r.at:]); size < 0 {
			r.fail(errBadTag)
		} else {
			r.at += size
		}
	}
}

func (r *protoReader) readField(f *protoField, fields []value.Field, depth int) {
	r.unsetRivals(f, fields)
	switch {
	case f.message == nil && !f.repeated:
		fields[f.slot].Value = r.scalar(f)
	case f.message == nil:
		r.pending = push(r.memory, r.pending, protoPart{field: f, element: r.scalar(f)})
	default:
		size := len(r.take(r.varint()))
		part := protoPart{field: f, start: r.at - size, end: r.at}
		if f.repeated {
			part.element = r.embedded([]protoPart{part}, depth+2)
		} else {
			fields[f.slot].Value = value.Record(nil) // marks the field as set
		}
		r.pending = push(r.memory, r.pending, part)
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
		r.pending = push(r.memory, r.pending, protoPart{field: &protoField{slot: slot}})
	}
}

// within runs read on a part of the data, then returns to where the reader stood.
func (r *protoReader) within(start, end int, read func()) {
	data, at := r.data, r.at
	r.data, r.at = data[:end], start
	read()
	if r.data, r.at = data, at; r.err != nil {
		r.at = len(data)
	}
}

func (r *protoReader) readPacked(f *protoField) {
	size := len(r.take(r.varint()))
	r.within(r.at-size, r.at, func() {
		for r.left() > 0 {
			r.pending = push(r.memory, r.pending, protoPart{field: f, element: r.scalar(f)})
		}
	})
}

func (r *protoReader) scalar(f *protoField) value.Value {
	var n uint64
	switch f.wireType {
	case protowire.VarintType:
		n = r.varint()
	case protowire.Fixed32Type:
		n = r.fixed32()
	case protowire.Fixed64Type:
		n = r.fixed64()
	default:
		if f.kind == protoreflect.StringKind {
			return r.text(r.take(r.varint()))
		}
		return r.memory.base64(r.take(r.varint()))
	}
	switch f.kind {
	case protoreflect.DoubleKind:
		return finite(math.Float64frombits(n))
	case protoreflect.FloatKind:
		return widened(math.Float32frombits(uint32(n)))
	case protoreflect.BoolKind:
		return value.Bit(n != 0)
	case protoreflect.EnumKind:
		return f.symbol(protoreflect.EnumNumber(n))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return value.Bigint(int64(int32(n)))
	case protoreflect.Uint32Kind:
		return value.Bigint(int64(uint32(n)))
	case protoreflect.Sint32Kind:
		return value.Bigint(unzigzag(uint64(uint32(n))))
	case protoreflect.Sint64Kind:
		return value.Bigint(unzigzag(n))
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return r.memory.unsigned(n)
	}
	return value.Bigint(int64(n))
}

// embedded builds one message from its pieces, which Protobuf merges.
func (r *protoReader) embedded(pieces []protoPart, depth int) value.Value {
	if depth > MaxDepth {
		r.fail(errTooDeep)
	}
	m, base := pieces[0].field.message, len(r.pending)
	if !r.afford(len(m.defaults)) {
		return value.Null
	}
	fields := r.memory.fields.copyOf(m.defaults)
	for i := 0; i < len(pieces) && r.err == nil; i++ {
		r.within(pieces[i].start, pieces[i].end, func() { r.readFields(m, fields, depth) })
	}
	r.gather(fields, base, depth)
	switch m.shape {
	case shapeWrapper:
		return fields[0].Value
	case shapeTimestamp:
		second, ok := sinceEpoch(fields[0].Value.Bigint(), value.Second)
		if !ok {
			return r.flaw(errTimeRange)
		}
		return r.datetime(int64(second.Datetime()-value.UnixEpoch)+fields[1].Value.Bigint()/100, value.Tick)
	case shapeDecimal:
		return r.orFlaw(connectType{name: variableScaleDecimal}.convert(value.Record(fields), r.memory))
	case shapeDate:
		return dateOf(value.Record(fields))
	case shapeTimeOfDay:
		return millisecondOfDay(value.Record(fields))
	default:
		return value.Record(fields)
	}
}

// gather moves the pending parts from base on into their fields.
func (r *protoReader) gather(fields []value.Field, base, depth int) {
	parts := r.pending[base:]
	slices.SortStableFunc(parts, func(a, b protoPart) int { return a.field.slot - b.field.slot })
	for len(parts) > 0 && r.err == nil {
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
		elements := r.memory.values.take(len(parts))
		for i := range parts {
			elements[i] = parts[i].element
		}
		return value.Array(elements)
	}
	entries := r.memory.fields.take(len(parts))
	for i := range parts {
		key, entry := parts[i].element.Fields()[0].Value, parts[i].element.Fields()[1].Value
		if key.Kind() != value.KindText {
			key = value.UnsafeText(value.AppendPlain(r.memory.bytes.take(len("-9223372036854775808"))[:0], key))
		}
		entries[i] = value.Field{Name: key.Text(), Value: entry}
	}
	return value.Record(r.names.merge(entries))
}
