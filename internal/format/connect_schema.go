package format

import (
	"bytes"
	"slices"
	"strings"

	"tidemark/internal/value"
)

// connectSchema says where the logical types are in a JSON value. It is nil for a value that has none.
type connectSchema struct {
	logical connectType
	fields  []connectField
	items   *connectSchema // of an array
	values  *connectSchema // of a map
}

type connectField struct {
	name   string
	schema *connectSchema
}

// attachedSchema reads the record that Connect's JSON converter attaches to a message.
func attachedSchema(node value.Value) *connectSchema {
	if node.Kind() != value.KindRecord {
		return nil
	}
	s := connectSchema{
		logical: connectType{node.At("name").Text(), node.At("parameters", "scale")},
		items:   attachedSchema(node.At("items")), values: attachedSchema(node.At("values")),
	}
	for _, field := range node.At("fields").Elements() {
		s.fields = append(s.fields, connectField{field.At("field").Text(), attachedSchema(field)})
	}
	return s.orNil()
}

// registeredSchema reads a JSON Schema as Connect's converter registers it, where a type's name is its title
// and an optional type is one of null and itself.
func registeredSchema(node value.Value) *connectSchema {
	if node.Kind() != value.KindRecord {
		return nil
	}
	if branches := node.At("oneOf").Elements(); len(branches) == 2 && branches[0].At("type").Text() == "null" {
		return registeredSchema(branches[1])
	}
	s := connectSchema{
		logical: connectType{node.At("title").Text(), node.At("connect.parameters", "scale")},
		items:   registeredSchema(node.At("items")), values: registeredSchema(node.At("additionalProperties")),
	}
	for _, property := range node.At("properties").Fields() {
		s.fields = append(s.fields, connectField{property.Name, registeredSchema(property.Value)})
	}
	return s.orNil()
}

func (s connectSchema) orNil() *connectSchema {
	if s.logical.converts() {
		return &connectSchema{logical: s.logical}
	}
	if s.items == nil && s.values == nil && !slices.ContainsFunc(s.fields, func(field connectField) bool { return field.schema != nil }) {
		return nil
	}
	return &connectSchema{fields: s.fields, items: s.items, values: s.values}
}

// attachedSchemas holds the latest schemas by their text. Each is repeated in every message of its table,
// where it is most of the bytes.
type attachedSchemas map[string]*connectSchema

// split takes apart an envelope that is spelled as the converter writes it. For any other message the event is nil.
// The event is not checked.
func (known *attachedSchemas) split(message []byte) (_ *connectSchema, event []byte) {
	const mostKept, longestKept = 16, 256 << 10
	rest, found := bytes.CutPrefix(message, []byte(`{"schema":`))
	if !found {
		return nil, nil
	}
	const separator = `,"payload":{`
	// A search for the comma or the quote would stop at every field of the schema.
	end := bytes.Index(rest, []byte(separator[2:])) - 2
	if end < 0 || end > longestKept || string(rest[end:end+2]) != separator[:2] || rest[len(rest)-1] != '}' {
		return nil, nil
	}
	schema, found := (*known)[string(rest[:end])]
	if !found {
		node, err := ParseJSON(rest[:end])
		if err != nil {
			return nil, nil
		}
		if *known == nil || len(*known) >= mostKept {
			*known = attachedSchemas{}
		}
		schema = attachedSchema(node)
		(*known)[string(rest[:end])] = schema
	}
	return schema, rest[end+len(separator)-1 : len(rest)-1]
}

func (s *connectSchema) at(path []string) *connectSchema {
	for i := 0; i < len(path) && s != nil; i++ {
		s = s.field(path[i], 0)
	}
	return s
}

// field finds the schema of a struct's field, which is likely to be at the given position, or of a map's values.
func (s *connectSchema) field(name string, likely int) *connectSchema {
	if likely < len(s.fields) && s.fields[likely].name == name {
		return s.fields[likely].schema
	}
	at := slices.IndexFunc(s.fields, func(field connectField) bool { return field.name == name })
	if at < 0 {
		at = slices.IndexFunc(s.fields, func(field connectField) bool { return strings.EqualFold(field.name, name) })
	}
	if at < 0 {
		return s.values
	}
	return s.fields[at].schema
}

// convertRow gives the values at some paths their logical types.
func (s *connectSchema) convertRow(row []value.Value, paths [][]string, memory *Memory) (err error) {
	for i := 0; i < len(paths) && err == nil; i++ {
		if !row[i].IsNull() {
			row[i], err = s.at(paths[i]).convert(row[i], memory)
		}
	}
	return err
}

// convert copies records and arrays, since other columns may share them.
func (s *connectSchema) convert(v value.Value, memory *Memory) (_ value.Value, err error) {
	if s == nil {
		return v, nil
	}
	if s.logical.name != "" {
		return s.logical.convert(v, memory)
	}
	switch v.Kind() {
	case value.KindRecord:
		fields := memory.fields.copyOf(v.Fields())
		for i := 0; i < len(fields) && err == nil; i++ {
			fields[i].Value, err = s.field(fields[i].Name, i).convert(fields[i].Value, memory)
		}
		return value.Record(fields), err
	case value.KindArray:
		elements := memory.values.copyOf(v.Elements())
		for i := 0; i < len(elements) && err == nil; i++ {
			elements[i], err = s.items.convert(elements[i], memory)
		}
		return value.Array(elements), err
	default:
		return v, nil
	}
}
