package protobuf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// ReadMessageType finds a message type in a .proto file, by its name with or without the package.
// A file with one type needs no name.
func ReadMessageType(path, name string) (protoreflect.MessageDescriptor, error) {
	if path == "" {
		return nil, errors.New("protobuf needs a schema file or a schema registry")
	}
	sources := &protocompile.SourceResolver{ImportPaths: []string{filepath.Dir(path)}}
	file, err := compileProtoFile(context.Background(), filepath.Base(path), sources)
	if err != nil {
		return nil, err
	}
	message, err := findMessageType(file, name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return message, nil
}

func findMessageType(file protoreflect.FileDescriptor, name string) (protoreflect.MessageDescriptor, error) {
	if name == "" && file.Messages().Len() == 1 {
		return file.Messages().Get(0), nil
	}
	var names []string
	for _, message := range messageTypes(file.Messages()) {
		if full := string(message.FullName()); full == name || strings.TrimPrefix(full, string(file.Package())+".") == name {
			return message, nil
		}
		names = append(names, string(message.FullName()))
	}
	return nil, fmt.Errorf("message_type is %q, and must be one of: %s", name, strings.Join(names, ", "))
}

func messageTypes(list protoreflect.MessageDescriptors) (all []protoreflect.MessageDescriptor) {
	for i := range list.Len() {
		if message := list.Get(i); !message.IsMapEntry() {
			all = append(append(all, message), messageTypes(message.Messages())...)
		}
	}
	return all
}

// directFields is how many field numbers are looked up in a slice rather than a map.
const directFields = 128

// protoMessage is the program for a message type. It builds a record of only the fields that are wanted.
type protoMessage struct {
	mapping  mapping
	defaults []value.Field // the record for an empty message
	fields   []*protoField // in the same order
	direct   []*protoField // by number
	others   map[uint64]*protoField
}

type protoField struct {
	slot     int // in the record
	kind     protoreflect.Kind
	wireType protowire.Type
	repeated bool
	isMap    bool
	plain    bool // a single scalar, in no oneof
	unread   bool // it is here only as a rival
	message  *protoMessage
	enum     protoreflect.EnumDescriptor
	rivals   []int             // the slots of the other fields of its oneof
	wanted   *format.Selection // nil if the message is built whole, or the field is unread
}

func (m *protoMessage) field(number uint64) *protoField {
	if number < uint64(len(m.direct)) {
		return m.direct[number]
	}
	if m.others == nil {
		return nil
	}
	return m.others[number]
}

// protoPrograms compiles the message types of one schema.
type protoPrograms struct {
	whole       map[protoreflect.FullName]*protoMessage // the programs that build whole messages, which may be recursive
	event       *format.Selection
	fromConnect bool // Kafka Connect wrote the messages
	err         error
}

func newProtoPrograms(event *format.Selection, fromConnect bool) *protoPrograms {
	return &protoPrograms{whole: map[protoreflect.FullName]*protoMessage{}, event: event, fromConnect: fromConnect}
}

func (p *protoPrograms) compile(message protoreflect.MessageDescriptor, wanted *format.Selection) *protoMessage {
	m := &protoMessage{mapping: mappingOf(message, p.fromConnect)}
	if wanted == nil || wanted.Whole() || m.mapping != asRecord {
		if known := p.whole[message.FullName()]; known != nil {
			return known
		}
		wanted, p.whole[message.FullName()] = nil, m
	}
	oneofs := map[protoreflect.OneofDescriptor][]*protoField{}
	var names []string
	for i := range message.Fields().Len() {
		names = append(names, string(message.Fields().Get(i).Name()))
	}
	p.err = cmp.Or(p.err, format.CheckSpellings(names, p.event))
	for i := range names {
		field := message.Fields().Get(i)
		child, oneof := wanted.ChildAmong(names, i), field.ContainingOneof()
		if child != nil && !child.Whole() && (field.IsList() || field.Message() == nil) {
			child = nil // no path leads into it
		}
		if field.Kind() == protoreflect.GroupKind || wanted != nil && child == nil && !readsOneof(wanted, oneof) {
			continue
		}
		added := m.add(field, p.compileField(field, child))
		added.unread = wanted != nil && child == nil
		if oneof != nil {
			for _, rival := range oneofs[oneof] {
				added.rivals, rival.rivals = append(added.rivals, rival.slot), append(rival.rivals, added.slot)
			}
			oneofs[oneof] = append(oneofs[oneof], added)
		}
	}
	return m
}

func readsOneof(wanted *format.Selection, oneof protoreflect.OneofDescriptor) bool {
	for i := 0; oneof != nil && i < oneof.Fields().Len(); i++ {
		if wanted.Child(string(oneof.Fields().Get(i).Name())) != nil {
			return true
		}
	}
	return false
}

func (p *protoPrograms) compileField(field protoreflect.FieldDescriptor, wanted *format.Selection) *protoField {
	f := &protoField{
		kind: field.Kind(), wireType: wireTypeOf(field.Kind()), enum: field.Enum(), wanted: wanted,
		repeated: field.Cardinality() == protoreflect.Repeated, isMap: field.IsMap(),
	}
	f.plain = !f.repeated && field.Message() == nil && field.ContainingOneof() == nil
	if f.repeated {
		wanted = nil
	}
	if field.Message() != nil {
		f.message = p.compile(field.Message(), wanted)
	}
	return f
}

func (m *protoMessage) add(field protoreflect.FieldDescriptor, f *protoField) *protoField {
	f.slot, m.fields = len(m.fields), append(m.fields, f)
	m.defaults = append(m.defaults, value.Field{Name: string(field.Name()), Value: absentValue(field, f)})
	number := int(field.Number())
	if number < directFields {
		m.direct = append(m.direct, make([]*protoField, max(number+1-len(m.direct), 0))...)
		m.direct[number] = f
		return f
	}
	if m.others == nil {
		m.others = map[uint64]*protoField{}
	}
	m.others[uint64(number)] = f
	return f
}

// absentValue is what a field reads as when a message lacks it: NULL if the schema lets us tell that
// it was not set, unless it declares a default, and otherwise its type's zero.
func absentValue(field protoreflect.FieldDescriptor, f *protoField) value.Value {
	switch {
	case f.isMap:
		return value.Record(nil)
	case f.repeated:
		return value.Array(nil)
	case f.message != nil, field.HasPresence() && !field.HasDefault() && !field.ContainingMessage().IsMapEntry():
		return value.Null
	}
	switch v := field.Default(); f.kind {
	case protoreflect.BoolKind:
		return value.Bit(v.Bool())
	case protoreflect.EnumKind:
		return f.symbol(v.Enum())
	case protoreflect.StringKind:
		return value.Text(v.String())
	case protoreflect.BytesKind:
		return new(format.Memory).Base64(v.Bytes())
	case protoreflect.FloatKind:
		return format.Widened(float32(v.Float()))
	case protoreflect.DoubleKind:
		return format.Finite(v.Float())
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		return new(format.Memory).Unsigned(v.Uint())
	default:
		return value.Bigint(v.Int())
	}
}

// symbol is the name of an enum's value, or its number as text if the schema lacks it.
func (f *protoField) symbol(number protoreflect.EnumNumber) value.Value {
	if symbol := f.enum.Values().ByNumber(number); symbol != nil {
		return value.Text(string(symbol.Name()))
	}
	return value.Text(fmt.Sprint(int32(number)))
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	default:
		return protowire.VarintType
	}
}
