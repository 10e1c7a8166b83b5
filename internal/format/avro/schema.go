package avro

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"tidemark/internal/format"
	"tidemark/internal/format/connect"
	"tidemark/internal/value"
)

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroLong // and int
	avroFloat
	avroDouble
	avroString
	avroBytes
	avroFixed
	avroEnum
	avroConnect // a logical type of Kafka Connect; its one part is its encoding
	avroNoEvent // a branch of a top-level union that is no record
	avroArray
	avroMap
	avroUnion
	avroRecord
	avroDefault // a field that only the reader's schema has: a value, and no bytes
)

var avroKinds = map[string]avroKind{
	"null": avroNull, "boolean": avroBoolean, "int": avroLong, "long": avroLong, "float": avroFloat, "double": avroDouble,
	"string": avroString, "bytes": avroBytes, "fixed": avroFixed, "enum": avroEnum, "array": avroArray, "map": avroMap,
	"union": avroUnion, "record": avroRecord, "error": avroRecord,
}

var avroTimeUnits = map[string]value.Time{
	"date": value.Day, "timestamp-millis": value.Millisecond, "timestamp-micros": value.Microsecond, "timestamp-nanos": format.Nanosecond,
}

// Schema is a schema in the form that is quickest to walk. A recursive schema makes a cycle.
type Schema struct {
	kind     avroKind
	parts    []*Schema  // a record's fields, a union's branches, or the items of an array or map
	names    []string   // of fields or symbols
	size     uint64     // of a fixed
	unit     value.Time // of a timestamp or date, or 0
	decimal  bool
	raw      bool // bytes that are given as they are, and not in Base64
	empty    bool // its values take no bytes
	connect  connect.Type
	constant value.Value // of an avroDefault
	node     *avro.SchemaNode
}

// parseAvro compiles the last of some schemas, which may use the named types of those before it.
// Only a reader's schema has any use for defaults.
func parseAvro(withDefaults bool, texts ...string) (*Schema, error) {
	var cache avro.SchemaCache
	var root *Schema
	named := avroNames{}
	for _, text := range texts {
		schema, err := cache.Parse(relaxAvro(strings.TrimPrefix(text, format.ByteOrderMark), withDefaults), avro.WithLaxNames(nil))
		if err == nil {
			root, err = named.compile(schema.Root(), "")
		}
		if err != nil {
			return nil, fmt.Errorf("the Avro schema is not valid: %w", err)
		}
	}
	return root, nil
}

// avroNames holds the named types met so far, by full name.
type avroNames map[string]*Schema

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (named avroNames) compile(node *avro.SchemaNode, namespace string) (*Schema, error) {
	kind, defined := avroKinds[node.Type]
	if !defined {
		for _, name := range []string{fullName(namespace, node.Type), strings.TrimPrefix(node.Type, ".")} {
			if t := named[name]; t != nil {
				return t, nil
			}
		}
		return nil, fmt.Errorf("unknown type %q", node.Type)
	}
	t := &Schema{kind: kind, size: uint64(node.Size), names: node.Symbols, node: node}
	if node.OkLogicalType() {
		t.unit, t.decimal = avroTimeUnits[strings.TrimPrefix(node.LogicalType, "local-")], node.LogicalType == "decimal"
	}
	if kind == avroRecord || kind == avroEnum || kind == avroFixed {
		name := fullName(node.Namespace, node.Name)
		named[name], namespace = t, name[:max(strings.LastIndexByte(name, '.'), 0)]
	}
	for _, part := range t.partNodes() {
		compiled, err := named.compile(part, namespace)
		if err != nil {
			return nil, err
		}
		t.parts = append(t.parts, compiled)
	}
	t.empty = kind == avroNull || kind == avroFixed && t.size == 0 ||
		kind == avroRecord && !slices.ContainsFunc(t.parts, func(field *Schema) bool { return !field.empty })
	if logical := connectTypeOf(node); logical.Converts() && t.unit == 0 && !t.decimal {
		encoding := *t
		*t = Schema{kind: avroConnect, parts: []*Schema{&encoding}, connect: logical, empty: t.empty, node: node}
	}
	return t, nil
}

// connectTypeOf reads the properties that Connect's Avro converters write.
func connectTypeOf(node *avro.SchemaNode) connect.Type {
	name, _ := node.Props["connect.name"].(string)
	parameters, _ := node.Props["connect.parameters"].(map[string]any)
	scale, _ := parameters["scale"].(string)
	return connect.Type{Name: cmp.Or(name, fullName(node.Namespace, node.Name)), Scale: value.Text(scale)}
}

// partNodes lists the schemas inside the type, and notes a record's field names.
func (t *Schema) partNodes() (parts []*avro.SchemaNode) {
	switch t.kind {
	case avroArray:
		return append(parts, t.node.Items)
	case avroMap:
		return append(parts, t.node.Values)
	case avroUnion:
		for i := range t.node.Branches {
			parts = append(parts, &t.node.Branches[i])
		}
	case avroRecord:
		t.names = nil
		for i, field := range t.node.Fields {
			parts, t.names = append(parts, &t.node.Fields[i].Type), append(t.names, field.Name)
		}
	}
	return parts
}

// evolution applies a reader's schema to writers' schemas: its aliases rename fields, and its defaults
// stand in for missing ones. Nothing else needs resolving, since values carry their own types.
type evolution map[[2]*Schema]*Schema

func (e evolution) apply(writer, reader *Schema) *Schema {
	if writer.kind != avroUnion && reader != nil && reader.kind == avroUnion {
		reader = branchFor(writer, reader)
	}
	if reader == nil || writer.kind < avroArray || writer.kind != avroUnion && writer.kind != reader.kind {
		return writer
	}
	pair := [2]*Schema{writer, reader}
	if e[pair] != nil {
		return e[pair]
	}
	t := *writer
	t.parts, t.names, e[pair] = slices.Clone(t.parts), slices.Clone(t.names), &t
	switch t.kind {
	case avroRecord:
		e.applyToFields(&t, reader)
	case avroUnion:
		for i, branch := range t.parts {
			t.parts[i] = e.apply(branch, reader)
		}
	default:
		t.parts[0] = e.apply(t.parts[0], reader.parts[0])
	}
	return &t
}

func branchFor(writer, union *Schema) *Schema {
	for _, branch := range union.parts {
		if branch.kind == writer.kind && (branch.node.Name == writer.node.Name || len(union.parts) <= 2) {
			return branch
		}
	}
	return nil
}

func (e evolution) applyToFields(t, reader *Schema) {
	for i, field := range reader.node.Fields {
		at := slices.Index(t.names, field.Name)
		if at < 0 {
			at = slices.IndexFunc(t.names, func(name string) bool {
				return strings.EqualFold(name, field.Name) && !slices.Contains(reader.names, name)
			})
		}
		if at < 0 {
			at = slices.IndexFunc(t.names, func(name string) bool { return slices.Contains(field.Aliases, name) })
		}
		if at >= 0 {
			t.names[at], t.parts[at] = field.Name, e.apply(t.parts[at], reader.parts[i])
		} else if field.HasDefault {
			t.names = append(t.names, field.Name)
			t.parts = append(t.parts, &Schema{kind: avroDefault, constant: defaultOf(&field, reader.parts[i])})
		}
	}
}

// defaultOf has the library encode a default, so that it is converted exactly as a written value would be.
// One that the query language cannot hold is NULL.
func defaultOf(field *avro.SchemaField, t *Schema) value.Value {
	schema, err := field.Type.Schema(avro.WithLaxNames(nil))
	if err != nil {
		return value.Null
	}
	encoded, err := schema.Encode(field.Default)
	var r avroReader
	r.start(encoded, 0, new(format.Memory))
	if v := r.build(t, 0); err == nil && r.Err == nil && !r.HasInvalid {
		return v
	}
	return value.Null
}
