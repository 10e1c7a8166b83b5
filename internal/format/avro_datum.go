package format

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"tidemark/internal/value"
)

var (
	errAvroIndex = errors.New("a union branch, symbol or boolean that the schema lacks")
	errNotRecord = errors.New("an event must be a record")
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
	switch {
	case wanted == nil || wanted.whole() || t.kind == avroMap || t.kind == avroNoEvent || t.kind == avroDefault:
		return step
	case t.kind != avroRecord && t.kind != avroUnion:
		step.wanted = nil // no path leads into it
		return step
	}
	for i, part := range t.parts {
		if t.kind == avroUnion {
			step.steps = append(step.steps, newAvroStep(part, wanted))
		} else {
			step.steps = append(step.steps, newAvroStep(part, wanted.childAmong(t.names, i)))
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
	holdsEvent := func(t *avroType) bool { return t.kind == avroRecord || t.kind == avroMap }
	if writer.kind == avroUnion && slices.ContainsFunc(writer.parts, holdsEvent) {
		union := avroType{kind: avroUnion, node: writer.node}
		for _, branch := range writer.parts {
			if !holdsEvent(branch) {
				branch = &avroType{kind: avroNoEvent, node: branch.node}
			}
			union.parts = append(union.parts, branch)
		}
		writer = &union
	} else if !holdsEvent(writer) {
		return nil, fmt.Errorf("the Avro schema has the type %s, but %w", writer.node.Type, errNotRecord)
	}
	step := newAvroStep(evolution{}.apply(writer, reader), wanted)
	return &step, step.checkSpellings(wanted, map[*avroType]bool{})
}

func (t *avroType) checkSpellings(wanted *selection, seen map[*avroType]bool) (err error) {
	if seen[t] = true; t.kind == avroRecord {
		err = checkSpellings(t.names, wanted)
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
	wire
	memory   *Memory
	fields   []value.Field // of the maps being built
	elements []value.Value // of the arrays being built
	names    nameChecker
}

func (r *avroReader) start(data []byte, at int, memory *Memory) {
	r.open(data, at)
	r.memory = memory
}

func (r *avroReader) bytes() []byte { return r.take(uint64(r.long())) }

// enter reports whether a value that holds others may be read.
func (r *avroReader) enter(depth int) bool {
	if depth >= MaxDepth {
		r.fail(errTooDeep)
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
	return *left != -1 && r.err == nil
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

func (r *avroReader) build(t *avroType, depth int) value.Value {
	switch t.kind {
	case avroBoolean:
		b := string(r.take(1))
		if b > "\x01" {
			r.fail(errAvroIndex)
		}
		return value.Bit(b == "\x01")
	case avroLong:
		if t.unit != 0 {
			return r.datetime(r.long(), t.unit)
		}
		return value.Bigint(r.long())
	case avroFloat:
		return widened(math.Float32frombits(uint32(r.fixed32())))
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
		if r.enter(depth) && r.afford(len(t.names)) {
			return r.container(t, depth+1)
		}
	case avroConnect:
		return r.orFlaw(t.connect.convert(r.build(t.parts[0], depth), r.memory))
	case avroNoEvent:
		r.fail(errNotRecord)
	}
	return t.constant
}

func (r *avroReader) binary(t *avroType, b []byte) value.Value {
	switch {
	case t.decimal:
		return r.orFlaw(r.memory.decimal(b, int64(t.node.Scale)))
	case t.raw:
		return value.UnsafeText(b)
	default:
		return r.memory.base64(b)
	}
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
		for left := int64(0); r.more(&left) && r.afford(1); {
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
	for left := int64(0); r.more(&left) && r.afford(1); {
		entry := value.Field{Name: r.text(r.bytes()).Text(), Value: r.build(t, depth)}
		r.fields = push(r.memory, r.fields, entry)
	}
	entries := r.names.merge(r.fields[base:])
	r.fields = r.fields[:base]
	return value.Record(r.memory.fields.copyOf(entries))
}
