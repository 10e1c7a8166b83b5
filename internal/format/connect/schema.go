package connect

import (
	"slices"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// Schema says where the logical types are in a JSON value. It is nil for a value that has none.
type Schema struct {
	logical Type
	fields  []schemaField
	items   *Schema // of an array
	values  *Schema // of a map
}

type schemaField struct {
	name   string
	schema *Schema
}

// AttachedSchema reads the record that Connect's JSON converter attaches to a message.
func AttachedSchema(node value.Value) *Schema {
	if node.Kind() != value.KindRecord {
		return nil
	}
	s := Schema{
		logical: Type{Name: node.At("name").Text(), Scale: node.At("parameters", "scale")},
		items:   AttachedSchema(node.At("items")), values: AttachedSchema(node.At("values")),
	}
	for _, field := range node.At("fields").Elements() {
		s.fields = append(s.fields, schemaField{field.At("field").Text(), AttachedSchema(field)})
	}
	return s.orNil()
}

// RegisteredSchema reads a JSON Schema as Connect's converter registers it, where a type's name is its title
// and an optional type is one of null and itself.
func RegisteredSchema(node value.Value) *Schema {
	if node.Kind() != value.KindRecord {
		return nil
	}
	if branches := node.At("oneOf").Elements(); len(branches) == 2 && branches[0].At("type").Text() == "null" {
		return RegisteredSchema(branches[1])
	}
	s := Schema{
		logical: Type{Name: node.At("title").Text(), Scale: node.At("connect.parameters", "scale")},
		items:   RegisteredSchema(node.At("items")), values: RegisteredSchema(node.At("additionalProperties")),
	}
	for _, property := range node.At("properties").Fields() {
		s.fields = append(s.fields, schemaField{property.Name, RegisteredSchema(property.Value)})
	}
	return s.orNil()
}

func (s Schema) orNil() *Schema {
	if s.logical.Converts() {
		return &Schema{logical: s.logical}
	}
	if s.items == nil && s.values == nil && !slices.ContainsFunc(s.fields, func(field schemaField) bool { return field.schema != nil }) {
		return nil
	}
	return &Schema{fields: s.fields, items: s.items, values: s.values}
}

func (s *Schema) at(path []string) *Schema {
	for i := 0; i < len(path) && s != nil; i++ {
		s = s.field(path[i], 0)
	}
	return s
}

// field finds the schema of a struct's field, which is likely to be at the given position, or of a map's values.
func (s *Schema) field(name string, likely int) *Schema {
	if likely < len(s.fields) && s.fields[likely].name == name {
		return s.fields[likely].schema
	}
	at := slices.IndexFunc(s.fields, func(field schemaField) bool { return field.name == name })
	if at < 0 {
		at = slices.IndexFunc(s.fields, func(field schemaField) bool { return strings.EqualFold(field.name, name) })
	}
	if at < 0 {
		return s.values
	}
	return s.fields[at].schema
}

// ConvertRow gives the values at some paths their logical types.
func (s *Schema) ConvertRow(row []value.Value, paths [][]string, memory *format.Memory) (err error) {
	for i := 0; i < len(paths) && err == nil; i++ {
		if !row[i].IsNull() {
			row[i], err = s.at(paths[i]).convert(row[i], memory)
		}
	}
	return err
}

// convert copies records and arrays, since other columns may share them.
func (s *Schema) convert(v value.Value, memory *format.Memory) (_ value.Value, err error) {
	if s == nil {
		return v, nil
	}
	if s.logical.Name != "" {
		return s.logical.Convert(v, memory)
	}
	switch v.Kind() {
	case value.KindRecord:
		fields := memory.CopyFields(v.Fields())
		for i := 0; i < len(fields) && err == nil; i++ {
			fields[i].Value, err = s.field(fields[i].Name, i).convert(fields[i].Value, memory)
		}
		return value.Record(fields), err
	case value.KindArray:
		elements := memory.CopyValues(v.Elements())
		for i := 0; i < len(elements) && err == nil; i++ {
			elements[i], err = s.items.convert(elements[i], memory)
		}
		return value.Array(elements), err
	default:
		return v, nil
	}
}
