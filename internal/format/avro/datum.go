package avro

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"tidemark/internal/format"
	"tidemark/internal/format/wire"
	"tidemark/internal/value"
)

var (
	errAvroIndex = errors.New("a union branch, symbol or boolean that the schema lacks")
	errLeftOver  = errors.New("bytes are left over")
	// ErrNotRecord says that a schema, or the branch of it that a message uses, holds no event.
	ErrNotRecord = errors.New("an event must be a record")
)

// instruction says what to do with a value: skip it, build it, or follow the instructions for its parts.
type instruction struct {
	*Schema
	encoding uint8
	wanted   *format.Selection // nil to skip
	nested   []instruction     // for the fields or branches, if only some of the value is wanted
}

func newInstruction(t *Schema, wanted *format.Selection) instruction {
	op := instruction{Schema: t, encoding: t.encoding(), wanted: wanted}
	switch {
	case wanted == nil || wanted.Whole() || t.kind == avroMap || t.kind == avroNoEvent || t.kind == avroDefault:
		return op
	case t.kind != avroRecord && t.kind != avroUnion:
		op.wanted = nil // no path leads into it
		return op
	}
	for i, part := range t.parts {
		if t.kind == avroUnion {
			op.nested = append(op.nested, newInstruction(part, wanted))
		} else {
			op.nested = append(op.nested, newInstruction(part, wanted.ChildAmong(t.names, i)))
		}
	}
	return op
}

func (t *Schema) encoding() uint8 {
	switch t.kind {
	case avroLong, avroEnum:
		return wire.VarintEncoding
	case avroDouble:
		return wire.Fixed64Encoding
	case avroString, avroBytes:
		return wire.LengthEncoding
	default:
		return wire.OtherEncoding
	}
}

// newAvroProgram makes the instruction for a whole event. The reader's schema is optional.
func newAvroProgram(writer, reader *Schema, wanted *format.Selection) (*instruction, error) {
	holdsEvent := func(t *Schema) bool { return t.kind == avroRecord || t.kind == avroMap }
	if writer.kind == avroUnion && slices.ContainsFunc(writer.parts, holdsEvent) {
		union := Schema{kind: avroUnion, node: writer.node}
		for _, branch := range writer.parts {
			if !holdsEvent(branch) {
				branch = &Schema{kind: avroNoEvent, node: branch.node}
			}
			union.parts = append(union.parts, branch)
		}
		writer = &union
	} else if !holdsEvent(writer) {
		return nil, fmt.Errorf("the Avro schema has the type %s, but %w", writer.node.Type, ErrNotRecord)
	}
	op := newInstruction(evolution{}.apply(writer, reader), wanted)
	return &op, op.checkSpellings(wanted, map[*Schema]bool{})
}

func (t *Schema) checkSpellings(wanted *format.Selection, seen map[*Schema]bool) (err error) {
	if seen[t] = true; t.kind == avroRecord {
		err = format.CheckSpellings(t.names, wanted)
	}
	for _, part := range t.parts {
		if err == nil && !seen[part] {
			err = part.checkSpellings(wanted, seen)
		}
	}
	return err
}

// avroReader walks Avro's binary encoding.
type avroReader struct {
	wire.Reader
	memory   *format.Memory
	fields   []value.Field // of the maps being built
	elements []value.Value // of the arrays being built
	names    format.NameMerger
}

func (r *avroReader) start(data []byte, at int, memory *format.Memory) {
	r.Open(data, at)
	r.memory = memory
}

func (r *avroReader) bytes() []byte { return r.Take(uint64(r.Long())) }

// enter reports whether a value that holds others may be read.
func (r *avroReader) enter(depth int) bool {
	if depth >= format.MaxDepth {
		r.Fail(format.ErrTooDeep)
	}
	return r.Err == nil
}

// index reads a number below count. It gives -1 after a failure.
func (r *avroReader) index(count int) int {
	i := r.Long()
	if uint64(i) >= uint64(count) {
		r.Fail(errAvroIndex)
	}
	if r.Err != nil {
		return -1
	}
	return int(i)
}

// more reports whether an array or map has another item, given how many are left in its current block.
func (r *avroReader) more(left *int64) bool {
	if *left == 0 {
		if *left = r.Long(); *left < 0 {
			*left = -*left
			r.Long() // the block's size in bytes
		}
	}
	*left--
	return *left != -1 && r.Err == nil
}

// run fills the columns that come from a value.
func (r *avroReader) run(op *instruction, row []value.Value, depth int) {
	switch {
	case op.wanted == nil:
		r.skip(op.Schema, depth)
	case op.nested == nil:
		op.wanted.Fill(row, r.build(op.Schema, depth))
	case op.kind == avroUnion:
		if i := r.index(len(op.nested)); i >= 0 {
			r.run(&op.nested[i], row, depth)
		}
	case r.enter(depth):
		r.runFields(op.nested, row, depth+1)
	}
}

func (r *avroReader) runFields(nested []instruction, row []value.Value, depth int) {
	for i := range nested {
		switch field := &nested[i]; {
		case field.wanted == nil:
			if end := wire.SkipQuickly(r.Data, r.At, field.encoding, 1); uint(end) <= uint(len(r.Data)) {
				r.At = end
			} else {
				r.skip(field.Schema, depth)
			}
		case field.nested == nil:
			field.wanted.Set(row, r.build(field.Schema, depth))
		default:
			r.run(field, row, depth)
		}
	}
}

func (r *avroReader) skip(t *Schema, depth int) {
	switch t.kind {
	case avroBoolean:
		r.Take(1)
	case avroLong, avroEnum:
		r.Varint()
	case avroFloat:
		r.Take(4)
	case avroDouble:
		r.Take(8)
	case avroString, avroBytes:
		r.Take(uint64(r.Long()))
	case avroFixed:
		r.Take(t.size)
	case avroConnect:
		r.skip(t.parts[0], depth)
	case avroUnion:
		if i := r.index(len(t.parts)); i >= 0 {
			r.skip(t.parts[i], depth)
		}
	case avroRecord:
		if !t.empty && r.enter(depth) {
			for _, field := range t.parts {
				r.skip(field, depth+1)
			}
		}
	case avroArray, avroMap:
		for left, open := int64(0), r.enter(depth); open && r.more(&left); {
			if t.kind == avroMap {
				r.bytes()
			} else if t.parts[0].empty {
				left = 0 // however many the block has, they end here
			}
			r.skip(t.parts[0], depth+1)
		}
	}
}

func (r *avroReader) build(t *Schema, depth int) value.Value {
	switch t.kind {
	case avroBoolean:
		b := string(r.Take(1))
		if b > "\x01" {
			r.Fail(errAvroIndex)
		}
		return value.Bit(b == "\x01")
	case avroLong:
		if t.unit != 0 {
			return r.Datetime(r.Long(), t.unit)
		}
		return value.Bigint(r.Long())
	case avroFloat:
		return format.Widened(math.Float32frombits(uint32(r.Fixed32())))
	case avroDouble:
		return format.Finite(math.Float64frombits(r.Fixed64()))
	case avroString:
		return r.Text(r.bytes())
	case avroBytes:
		return r.binary(t, r.bytes())
	case avroFixed:
		return r.binary(t, r.Take(t.size))
	case avroEnum:
		if i := r.index(len(t.names)); i >= 0 {
			return value.Text(t.names[i])
		}
	case avroUnion:
		if i := r.index(len(t.parts)); i >= 0 {
			return r.build(t.parts[i], depth)
		}
	case avroRecord, avroArray, avroMap:
		if r.enter(depth) && r.Reserve(len(t.names)) {
			return r.container(t, depth+1)
		}
	case avroConnect:
		return r.OrInvalid(t.connect.Convert(r.build(t.parts[0], depth), r.memory))
	case avroNoEvent:
		r.Fail(ErrNotRecord)
	}
	return t.constant
}

func (r *avroReader) binary(t *Schema, b []byte) value.Value {
	switch {
	case t.decimal:
		return r.OrInvalid(r.memory.Decimal(b, int64(t.node.Scale)))
	case t.raw:
		return value.UnsafeText(b)
	default:
		return r.memory.Base64(b)
	}
}

func (r *avroReader) container(t *Schema, depth int) value.Value {
	switch t.kind {
	case avroRecord:
		fields := r.memory.Fields(len(t.parts))
		for i, part := range t.parts {
			fields[i] = value.Field{Name: t.names[i], Value: r.build(part, depth)}
		}
		return value.Record(fields)
	case avroArray:
		base := len(r.elements)
		for left := int64(0); r.more(&left) && r.Reserve(1); {
			element := r.build(t.parts[0], depth)
			r.elements = format.Push(r.memory, r.elements, element)
		}
		elements := r.elements[base:]
		r.elements = r.elements[:base]
		return value.Array(r.memory.CopyValues(elements))
	default:
		return r.entries(t.parts[0], depth)
	}
}

func (r *avroReader) entries(t *Schema, depth int) value.Value {
	base := len(r.fields)
	for left := int64(0); r.more(&left) && r.Reserve(1); {
		entry := value.Field{Name: r.Text(r.bytes()).Text(), Value: r.build(t, depth)}
		r.fields = format.Push(r.memory, r.fields, entry)
	}
	entries := r.names.Merge(r.fields[base:])
	r.fields = r.fields[:base]
	return value.Record(r.memory.CopyFields(entries))
}
