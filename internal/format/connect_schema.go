package format

import (
	"bytes"
	"strings"

	"tidemark/internal/value"
)

// connectSchema describes a JSON value. It is the record that Connect's JSON converter attaches to a message:
// a name, parameters, and the schemas of its fields, items or values. NULL describes nothing.
type connectSchema struct{ node value.Value }

// attachedSchemas holds the latest schemas by their text. Each is repeated in every message of its table,
// where it is most of the bytes.
type attachedSchemas map[string]connectSchema

// split takes apart an envelope that is spelled as the converter writes it. For any other message the event is nil.
// The event is not checked.
func (known *attachedSchemas) split(message []byte) (_ connectSchema, event []byte) {
	const mostKept, longestKept = 16, 256 << 10
	rest, found := bytes.CutPrefix(message, []byte(`{"schema":`))
	if !found {
		return connectSchema{}, nil
	}
	const separator = `,"payload":{`
	// A search for the comma or the quote would stop at every field of the schema.
	end := bytes.Index(rest, []byte(separator[2:])) - 2
	if end < 0 || end > longestKept || string(rest[end:end+2]) != separator[:2] || rest[len(rest)-1] != '}' {
		return connectSchema{}, nil
	}
	schema, found := (*known)[string(rest[:end])]
	if !found {
		node, err := ParseJSON(rest[:end])
		if err != nil {
			return connectSchema{}, nil
		}
		if *known == nil || len(*known) >= mostKept {
			*known = attachedSchemas{}
		}
		schema = connectSchema{node}
		(*known)[string(rest[:end])] = schema
	}
	return schema, rest[end+len(separator)-1 : len(rest)-1]
}

func (s connectSchema) at(path []string) connectSchema {
	for _, name := range path {
		s = s.field(name, 0)
	}
	return s
}

// field finds the schema of a struct's field, which is likely to be at the given position, or of a map's values.
func (s connectSchema) field(name string, likely int) connectSchema {
	fields, found := s.node.At("fields").Elements(), value.Null
	for i := range fields {
		field := fields[(i+likely)%len(fields)]
		if spelling := field.At("field").Text(); spelling == name {
			return connectSchema{field}
		} else if found.IsNull() && strings.EqualFold(spelling, name) {
			found = field
		}
	}
	if fields == nil {
		found = s.node.At("values")
	}
	return connectSchema{found}
}

// convertRow gives the values at some paths their logical types.
func (s connectSchema) convertRow(row []value.Value, paths [][]string, memory *Memory) (err error) {
	for i := 0; i < len(paths) && err == nil; i++ {
		if !row[i].IsNull() {
			row[i], err = s.at(paths[i]).convert(row[i], memory)
		}
	}
	return err
}

// convert copies records and arrays, since other columns may share them.
func (s connectSchema) convert(v value.Value, memory *Memory) (_ value.Value, err error) {
	if s.node.IsNull() || v.IsNull() {
		return v, nil
	}
	if logical := (connectType{s.node.At("name").Text(), s.node.At("parameters", "scale")}); logical.converts() {
		return logical.convert(v, memory)
	}
	switch v.Kind() {
	case value.KindRecord:
		fields := memory.fields.copyOf(v.Fields())
		for i := 0; i < len(fields) && err == nil; i++ {
			fields[i].Value, err = s.field(fields[i].Name, i).convert(fields[i].Value, memory)
		}
		return value.Record(fields), err
	case value.KindArray:
		elements, items := memory.values.copyOf(v.Elements()), connectSchema{s.node.At("items")}
		for i := 0; i < len(elements) && err == nil; i++ {
			elements[i], err = items.convert(elements[i], memory)
		}
		return value.Array(elements), err
	default:
		return v, nil
	}
}

// connectSchemaOf translates a JSON Schema as Connect's converter registers it, where a type's name is its title
// and an optional type is one of null and itself. It is NULL if the schema has no logical type.
func connectSchemaOf(schema value.Value) connectSchema {
	if schema.Kind() != value.KindRecord {
		return connectSchema{}
	}
	if branches := schema.At("oneOf").Elements(); len(branches) == 2 && branches[0].At("type").Text() == "null" {
		return connectSchemaOf(branches[1])
	}
	if (connectType{name: schema.At("title").Text()}).converts() {
		return connectSchema{value.Record([]value.Field{
			{Name: "name", Value: schema.At("title")}, {Name: "parameters", Value: schema.At("connect.parameters")},
		})}
	}
	var parts []value.Field
	var fields []value.Value
	for _, property := range schema.At("properties").Fields() {
		if inner := connectSchemaOf(property.Value).node; !inner.IsNull() {
			fields = append(fields, value.Record(append(inner.Fields(), value.Field{Name: "field", Value: value.Text(property.Name)})))
		}
	}
	if fields != nil {
		parts = append(parts, value.Field{Name: "fields", Value: value.Array(fields)})
	}
	for theirs, ours := range map[string]string{"items": "items", "additionalProperties": "values"} {
		if inner := connectSchemaOf(schema.At(theirs)).node; !inner.IsNull() {
			parts = append(parts, value.Field{Name: ours, Value: inner})
		}
	}
	if parts == nil {
		return connectSchema{}
	}
	return connectSchema{value.Record(parts)}
}
