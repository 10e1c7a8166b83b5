package format

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/twmb/avro"

	"tidemark/internal/value"
)

var (
	errAvroIndex   = errors.New("a union branch, symbol or boolean that the schema lacks")
	errAvroEmpties = errors.New("far more values than bytes")
	errNotRecord   = errors.New("an event must be a record")
)

// avroStep says what to do with a value: skip it, build it, or follow the steps for its parts.
type avroStep struct {
	*avroType
	encoding uint8
	wanted   *selection // nil to skip
	steps    []avroStep // for the fields or branches, if only some of the value is wanted
}

func newAvroStep(t *avroType, wanted *selection) avroStep {
	step := avroStep{avroType: t, encoding: t.encoding(), wanted: wanted}
	if wanted == nil || wanted.whole() || t.kind != avroRecord && t.kind != avroUnion {
		return step
	}
	for i, part := range t.parts {
		if t.kind == avroUnion {
			step.steps = append(step.steps, newAvroStep(part, wanted))
		} else {
			step.steps = append(step.steps, newAvroStep(part, wanted.child(t.names[i])))
		}
	}
	return step
}

func (t *avroType) encoding() uint8 {
	switch t.kind {
	case avroLong, avroEnum:
		return varintEncoding
	case avroDouble:
		return fixed64Encoding
	case avroString, avroBytes:
		return lengthEncoding
	default:
		return otherEncoding
	}
}

// newAvroProgram makes the step for a whole event. The reader's schema is optional.
func newAvroProgram(writer, reader *avroType, wanted *selection) (*avroStep, error) {
	events := []*avroType{writer}
	if writer.kind == avroUnion {
		events = writer.parts
	}
	for _, event := range events {
		if event.kind != avroRecord && event.kind != avroMap {
			return nil, fmt.Errorf("the Avro schema has the type %s, but %w", event.node.Type, errNotRecord)
		}
	}
	step := newAvroStep(evolution{}.apply(writer, reader), wanted)
	return &step, nil
}

// avroReader walks Avro's binary encoding.
type avroReader struct {
	wire
	memory *Memory
	// fuel bounds the work on values that take no bytes, such as an array of a billion nulls.
	fuel     int
	fields   []value.Field // of the maps being built
	elements []value.Value // of the arrays being built
	names    nameChecker
}

func (r *avroReader) start(data []byte, at int, memory *Memory) {
	r.wire, r.memory, r.fuel = wire{data: data, at: at}, memory, 1<<16+4*len(data)
}

func (r *avroReader) bytes() []byte { return r.take(uint64(r.long())) }

// enter reports whether a value that holds others may be read.
func (r *avroReader) enter(depth int) bool {
	if depth >= MaxDepth {
		r.fail(errTooDeep)
	}
	return r.burn()
}

func (r *avroReader) burn() bool {
	if r.fuel--; r.fuel < 0 {
		r.fail(errAvroEmpties)
	}
	return r.err == nil
}

// index reads a number below count. It gives -1 after a failure.
func (r *avroReader) index(count int) int {
	i := r.long()
	if uint64(i) >= uint64(count) {
		r.fail(errAvroIndex)
	}
	if r.err != nil {
		return -1
	}
	return int(i)
}

// more reports whether an array or map has another item, given how many are left in its current block.
func (r *avroReader) more(left *int64) bool {
	if *left == 0 {
		if *left = r.long(); *left < 0 {
			*left = -*left
			r.long() // the block's size in bytes
		}
	}
	*left--
	return *left != -1 && r.burn()
}

// run fills the columns that come from a value.
func (r *avroReader) run(step *avroStep, row []value.Value, depth int) {
	switch {
	case step.wanted == nil:
		r.skip(step.avroType, depth)
	case step.steps == nil:
		step.wanted.fill(row, r.build(step.avroType, depth))
	case step.kind == avroUnion:
		if i := r.index(len(step.steps)); i >= 0 {
			r.run(&step.steps[i], row, depth)
		}
	case r.enter(depth):
		r.runFields(step.steps, row, depth+1)
	}
}

func (r *avroReader) runFields(steps []avroStep, row []value.Value, depth int) {
	for i := range steps {
		switch field := &steps[i]; {
		case field.wanted == nil:
			if end := skipQuickly(r.data, r.at, field.encoding, 1); uint(end) <= uint(len(r.data)) {
				r.at = end
			} else {
				r.skip(field.avroType, depth)
			}
		case field.steps == nil:
			field.wanted.set(row, r.build(field.avroType, depth))
		default:
			r.run(field, row, depth)
		}
	}
}

func (r *avroReader) skip(t *avroType, depth int) {
	switch t.kind {
	case avroBoolean:
		r.take(1)
	case avroLong, avroEnum:
		r.varint()
	case avroFloat:
		r.take(4)
	case avroDouble:
		r.take(8)
	case avroString, avroBytes:
		r.take(uint64(r.long()))
	case avroFixed:
		r.take(t.size)
	case avroUnion:
		if i := r.index(len(t.parts)); i >= 0 {
			r.skip(t.parts[i], depth)
		}
	case avroRecord:
		if r.enter(depth) {
			for _, field := range t.parts {
				r.skip(field, depth+1)
			}
		}
	case avroArray, avroMap:
		for left, open := int64(0), r.enter(depth); open && r.more(&left); {
			if t.kind == avroMap {
				r.bytes()
			}
			r.skip(t.parts[0], depth+1)
		}
	}
}

func (r *avroReader) build(t *avroType, depth int) value.Value {
	switch t.kind {
	case avroBoolean:
		b := r.varint()
		if b > 1 {
			r.fail(errAvroIndex)
		}
		return value.Bit(b == 1)
	case avroLong:
		return r.integer(t.unit)
	case avroFloat:
		return finite(float64(math.Float32frombits(uint32(r.fixed32()))))
	case avroDouble:
		return finite(math.Float64frombits(r.fixed64()))
	case avroString:
		return r.text(r.bytes())
	case avroBytes:
		return r.binary(t, r.bytes())
	case avroFixed:
		return r.binary(t, r.take(t.size))
	case avroEnum:
		if i := r.index(len(t.names)); i >= 0 {
			return value.Text(t.names[i])
		}
	case avroUnion:
		if i := r.index(len(t.parts)); i >= 0 {
			return r.build(t.parts[i], depth)
		}
	case avroRecord, avroArray, avroMap:
		if r.enter(depth) {
			return r.container(t, depth+1)
		}
	}
	return t.constant
}

func (r *avroReader) integer(unit value.Time) value.Value {
	switch n := r.long(); unit {
	case 0:
		return value.Bigint(n)
	case nanosecond:
		return r.datetime(n/100, value.Tick)
	default:
		return r.datetime(n, unit)
	}
}

func (r *avroReader) binary(t *avroType, b []byte) value.Value {
	if !t.decimal {
		return r.memory.base64(b)
	}
	var unscaled int64
	if len(b) > 0 {
		unscaled = int64(int8(b[0])) >> 7
	}
	for _, digit := range b {
		if unscaled = unscaled<<8 | int64(digit); unscaled >= 1<<53 || unscaled <= -1<<53 {
			return nearestFloat(avro.RatFromBytes(b, t.node.Scale))
		}
	}
	if t.node.Scale > safeDigits {
		return nearestFloat(avro.RatFromBytes(b, t.node.Scale))
	}
	return value.Float(float64(unscaled) / float64(powersOfTen[t.node.Scale]))
}

func nearestFloat(exact *big.Rat) value.Value {
	f, _ := exact.Float64()
	return finite(f)
}

func (r *avroReader) container(t *avroType, depth int) value.Value {
	switch t.kind {
	case avroRecord:
		fields := r.memory.fields.take(len(t.parts))
		for i, part := range t.parts {
			fields[i] = value.Field{Name: t.names[i], Value: r.build(part, depth)}
		}
		return value.Record(fields)
	case avroArray:
		base := len(r.elements)
		for left := int64(0); r.more(&left); {
			element := r.build(t.parts[0], depth)
			r.elements = push(r.memory, r.elements, element)
		}
		elements := r.elements[base:]
		r.elements = r.elements[:base]
		return value.Array(r.memory.values.copyOf(elements))
	default:
		return r.entries(t.parts[0], depth)
	}
}

func (r *avroReader) entries(t *avroType, depth int) value.Value {
	base := len(r.fields)
	for left := int64(0); r.more(&left); {
		entry := value.Field{Name: r.text(r.bytes()).Text(), Value: r.build(t, depth)}
		r.fields = push(r.memory, r.fields, entry)
	}
	entries := r.names.merge(r.fields[base:])
	r.fields = r.fields[:base]
	return value.Record(r.memory.fields.copyOf(entries))
}
