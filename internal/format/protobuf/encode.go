package protobuf

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tidemark/internal/format/exact"
	"tidemark/internal/value"
)

// NewEncoder writes message indexes and then a message. Texts and name are as for CompileFramed, and
// messageType as for ReadMessageType.
func NewEncoder(ctx context.Context, texts map[string]string, name, messageType string) (exact.Encoder, error) {
	file, err := compileProtoFile(ctx, name, &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(texts)})
	if err != nil {
		return exact.Encoder{}, err
	}
	message, err := findMessageType(file, messageType)
	if err != nil {
		return exact.Encoder{}, err
	}
	root, indexes := layoutOf(message, map[protoreflect.FullName]*layout{}), messageIndexes(message)
	return exact.Encoder{Fields: root.names, Append: func(dst []byte, row value.Value) ([]byte, error) {
		return root.appendFields(append(dst, indexes...), row.Fields())
	}}, nil
}

// messageIndexes spells what framedProtobuf reads.
func messageIndexes(message protoreflect.Descriptor) []byte {
	var path []byte
	var count int64
	for ; message.Parent() != nil; message, count = message.Parent(), count+1 {
		path = append(binary.AppendVarint(nil, int64(message.Index())), path...)
	}
	if string(path) == "\x00" {
		return path
	}
	return append(binary.AppendVarint(nil, count), path...)
}

// layout is what writing needs of a message type, taken once from its slower descriptor.
type layout struct {
	mapping mapping
	names   []string
	fields  []fieldLayout
}

type fieldLayout struct {
	number                                  protowire.Number
	kind                                    protoreflect.Kind
	list, isMap, packed, nullable, required bool
	oneof                                   protoreflect.OneofDescriptor
	enum                                    protoreflect.EnumDescriptor
	message                                 *layout
}

func layoutOf(message protoreflect.MessageDescriptor, known map[protoreflect.FullName]*layout) *layout {
	if message == nil {
		return nil
	}
	if l := known[message.FullName()]; l != nil {
		return l
	}
	l := &layout{mapping: mappingOf(message, false)}
	known[message.FullName()] = l
	for i := range message.Fields().Len() {
		f := message.Fields().Get(i)
		l.names = append(l.names, string(f.Name()))
		l.fields = append(l.fields, fieldLayout{
			number: f.Number(), kind: f.Kind(), list: f.IsList(), isMap: f.IsMap(), packed: f.IsPacked(),
			nullable: f.HasPresence() && !message.IsMapEntry(), required: f.Cardinality() == protoreflect.Required,
			oneof: f.ContainingOneof(), enum: f.Enum(), message: layoutOf(f.Message(), known),
		})
	}
	return l
}

var (
	errRequired = errors.New("the schema requires a value")
	errNoNull   = errors.New("null would be read back as zero or empty; use COALESCE, or make a single field optional")
)

func (l *layout) appendFields(dst []byte, fields []value.Field) ([]byte, error) {
	arranged, err := exact.Arrange(make([]*value.Field, 0, 64), fields, l.names)
	for i, field := range arranged {
		switch f := &l.fields[i]; {
		case field != nil && !field.Value.IsNull():
			dst, err = f.append(dst, field.Value)
			for j := 0; f.oneof != nil && j < i; j++ {
				if l.fields[j].oneof == f.oneof && arranged[j] != nil && !arranged[j].Value.IsNull() {
					err = fmt.Errorf("%s has a value too, and they are in one oneof", l.names[j])
				}
			}
		case f.required:
			err = errRequired
		case field != nil && !f.nullable:
			err = errNoNull
		}
		if err != nil {
			return nil, exact.In(l.names[i], err)
		}
	}
	return dst, err
}

func (f *fieldLayout) append(dst []byte, v value.Value) (_ []byte, err error) {
	switch {
	case f.isMap && v.Kind() != value.KindRecord, f.list && v.Kind() != value.KindArray:
		return nil, exact.Misfit(v, "repeated field or map")
	case f.isMap:
		return f.appendEntries(dst, v.Fields())
	case !f.list:
		return f.appendValue(protowire.AppendTag(dst, f.number, wireTypeOf(f.kind)), v)
	case f.packed:
		dst = protowire.AppendTag(dst, f.number, protowire.BytesType)
	}
	start := len(dst)
	for _, element := range v.Elements() {
		if !f.packed {
			dst = protowire.AppendTag(dst, f.number, wireTypeOf(f.kind))
		}
		if dst, err = f.appendValue(dst, element); err != nil {
			return nil, err
		}
	}
	if f.packed {
		dst = insertLength(dst, start)
	}
	return dst, nil
}

func (f *fieldLayout) appendEntries(dst []byte, entries []value.Field) (_ []byte, err error) {
	for _, entry := range entries {
		key := value.Text(entry.Name)
		if f.message.fields[0].kind != protoreflect.StringKind {
			if n, err := strconv.ParseInt(entry.Name, 10, 64); err == nil && strconv.FormatInt(n, 10) == entry.Name {
				key = value.Bigint(n)
			}
		}
		pair := [...]value.Field{{Name: "key", Value: key}, {Name: "value", Value: entry.Value}}
		if dst, err = f.appendValue(protowire.AppendTag(dst, f.number, protowire.BytesType), value.Record(pair[:])); err != nil {
			return nil, exact.In(entry.Name, err)
		}
	}
	return dst, nil
}

func insertLength(dst []byte, start int) []byte {
	return slices.Insert(dst, start, protowire.AppendVarint(make([]byte, 0, binary.MaxVarintLen64), uint64(len(dst)-start))...)
}

func (f *fieldLayout) appendValue(dst []byte, v value.Value) ([]byte, error) {
	if f.kind != protoreflect.MessageKind {
		if dst, ok := f.appendScalar(dst, v); ok {
			return dst, nil
		}
		return nil, exact.Misfit(v, f.kind.String())
	}
	start := len(dst)
	dst, err := f.message.appendMessage(dst, v)
	if err != nil {
		return nil, err
	}
	return insertLength(dst, start), nil
}

func (l *layout) appendMessage(dst []byte, v value.Value) ([]byte, error) {
	switch l.mapping {
	case asWrapper:
		return l.fields[0].append(dst, v)
	case asTimestamp:
		at, ok := exact.Instant(v)
		if !ok {
			return nil, exact.Misfit(v, "Timestamp")
		}
		dst = protowire.AppendVarint(protowire.AppendTag(dst, 1, protowire.VarintType), uint64(at.Go().Unix()))
		return protowire.AppendVarint(protowire.AppendTag(dst, 2, protowire.VarintType), uint64(at.Go().Nanosecond())), nil
	case asDecimal:
		unscaled, scale, ok := exact.Decimal(v)
		if !ok {
			return nil, exact.Misfit(v, "Decimal")
		}
		dst = protowire.AppendBytes(protowire.AppendTag(dst, 1, protowire.BytesType), exact.TwosComplement(unscaled, 0))
		return protowire.AppendVarint(protowire.AppendTag(dst, 3, protowire.VarintType), uint64(scale)), nil
	default:
		if v.Kind() != value.KindRecord {
			return nil, exact.Misfit(v, "message")
		}
		return l.appendFields(dst, v.Fields())
	}
}

func (f *fieldLayout) appendScalar(dst []byte, v value.Value) (_ []byte, fits bool) {
	switch f.kind {
	case protoreflect.StringKind:
		text, ok := exact.Text(v)
		return protowire.AppendString(dst, text), ok
	case protoreflect.BytesKind:
		b, ok := exact.Bytes(v)
		return protowire.AppendBytes(dst, b), ok
	}
	bits, ok := f.bitsOf(v)
	switch wireTypeOf(f.kind) {
	case protowire.Fixed32Type:
		return protowire.AppendFixed32(dst, uint32(bits)), ok
	case protowire.Fixed64Type:
		return protowire.AppendFixed64(dst, bits), ok
	default:
		return protowire.AppendVarint(dst, bits), ok
	}
}

func (f *fieldLayout) bitsOf(v value.Value) (_ uint64, fits bool) {
	least, most := int64(math.MinInt64), int64(math.MaxInt64)
	switch f.kind {
	case protoreflect.GroupKind:
		return 0, false
	case protoreflect.FloatKind:
		x, ok := exact.Single(v)
		return uint64(math.Float32bits(x)), ok
	case protoreflect.DoubleKind:
		x, ok := exact.Double(v)
		return math.Float64bits(x), ok
	case protoreflect.EnumKind:
		if symbol := f.enum.Values().ByName(protoreflect.Name(v.Text())); symbol != nil {
			return uint64(symbol.Number()), true
		}
		return 0, false
	case protoreflect.BoolKind:
		least, most = 0, 1
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		least, most = math.MinInt32, math.MaxInt32
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		least, most = 0, math.MaxUint32
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		if least = 0; v.Kind() == value.KindText { // as one too large for a bigint is read
			n, err := strconv.ParseUint(v.Text(), 10, 64)
			return n, err == nil
		}
	}
	n, ok := exact.Integer(v, least, most)
	if f.kind == protoreflect.Sint32Kind || f.kind == protoreflect.Sint64Kind {
		return protowire.EncodeZigZag(n), ok
	}
	return uint64(n), ok
}
