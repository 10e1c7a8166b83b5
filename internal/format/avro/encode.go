package avro

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"tidemark/internal/format"
	"tidemark/internal/format/exact"
	"tidemark/internal/value"
)

// NewEncoder writes datums by the last of texts, which may use the types of the others. It appends values itself,
// since the library would round times and floats to fit, and wants each row as a map.
func NewEncoder(texts []string) (exact.Encoder, error) {
	root, err := parseAvro(true, texts...)
	if err != nil {
		root, err = parseAvro(false, texts...) // registries hold defaults that do not fit their types
	}
	if err == nil && root.kind != avroRecord {
		err = fmt.Errorf("the Avro schema has the type %s, and a row needs a record", root.node.Type)
	}
	if err != nil {
		return exact.Encoder{}, err
	}
	w := writer{}
	w.findDefaults(root)
	return exact.Encoder{Fields: root.names, Append: func(dst []byte, row value.Value) ([]byte, error) { return w.append(dst, root, row) }}, nil
}

// writer holds the defaults of each record's fields. One that has none is NULL.
type writer map[*Schema][]value.Value

func (w writer) findDefaults(t *Schema) {
	if w[t] != nil {
		return
	}
	w[t] = make([]value.Value, len(t.parts))
	for i, part := range t.parts {
		if t.kind == avroRecord && t.node.Fields[i].HasDefault {
			w[t][i] = defaultOf(&t.node.Fields[i], part)
		}
		w.findDefaults(part)
	}
}

var errConnectType = errors.New("a type of Kafka Connect's own cannot be written; use one of Avro's logical types")

func (w writer) append(dst []byte, t *Schema, v value.Value) ([]byte, error) {
	switch {
	case t.kind == avroUnion:
		return w.appendUnion(dst, t, v)
	case t.kind == avroRecord && v.Kind() == value.KindRecord:
		return w.appendRecord(dst, t, v.Fields())
	case t.kind == avroMap && v.Kind() == value.KindRecord, t.kind == avroArray && v.Kind() == value.KindArray:
		return w.appendItems(dst, t.parts[0], v)
	case t.kind == avroConnect:
		return nil, errConnectType
	}
	if dst, ok := t.appendScalar(dst, v); ok {
		return dst, nil
	}
	return nil, exact.Misfit(v, cmp.Or(t.node.LogicalType, t.node.Type))
}

// appendUnion prefers the branches that are read back as the value's own kind, so that 1 stays a long beside a boolean.
func (w writer) appendUnion(dst []byte, t *Schema, v value.Value) (_ []byte, first error) {
	for _, own := range [...]bool{true, false} {
		for i, branch := range t.parts {
			if (branch.readsAs() == v.Kind()) != own || branch.kind == avroNull && !own {
				continue
			}
			extended, err := w.append(binary.AppendVarint(dst, int64(i)), branch, v)
			if err == nil {
				return extended, nil
			}
			first = cmp.Or(first, err)
		}
	}
	return nil, cmp.Or(first, exact.Misfit(v, "union"))
}

func (t *Schema) readsAs() value.Kind {
	switch {
	case t.unit != 0:
		return value.KindDatetime
	case t.decimal, t.kind == avroFloat, t.kind == avroDouble:
		return value.KindFloat
	}
	switch t.kind {
	case avroNull:
		return value.KindNull
	case avroBoolean:
		return value.KindBit
	case avroLong:
		return value.KindBigint
	case avroArray:
		return value.KindArray
	case avroMap, avroRecord:
		return value.KindRecord
	default:
		return value.KindText
	}
}

func (w writer) appendRecord(dst []byte, t *Schema, fields []value.Field) ([]byte, error) {
	arranged, err := exact.Arrange(make([]*value.Field, 0, 64), fields, t.names)
	for i, field := range arranged {
		if field == nil {
			dst, err = w.append(dst, t.parts[i], w[t][i])
		} else {
			dst, err = w.append(dst, t.parts[i], field.Value)
		}
		if err != nil {
			return nil, exact.In(t.names[i], err)
		}
	}
	return dst, err
}

// appendItems writes an array or a map as one block.
func (w writer) appendItems(dst []byte, item *Schema, v value.Value) (_ []byte, err error) {
	if count := len(v.Elements()) + len(v.Fields()); count > 0 {
		dst = binary.AppendVarint(dst, int64(count))
	}
	for _, element := range v.Elements() {
		if dst, err = w.append(dst, item, element); err != nil {
			return nil, err
		}
	}
	for _, field := range v.Fields() {
		if dst, err = w.append(appendSized(dst, field.Name), item, field.Value); err != nil {
			return nil, exact.In(field.Name, err)
		}
	}
	return append(dst, 0), nil
}

func appendSized[T string | []byte](dst []byte, contents T) []byte {
	return append(binary.AppendVarint(dst, int64(len(contents))), contents...)
}

func (t *Schema) appendScalar(dst []byte, v value.Value) (_ []byte, fits bool) {
	switch t.kind {
	case avroBoolean:
		n, ok := exact.Integer(v, 0, 1)
		return append(dst, byte(n)), ok
	case avroLong:
		n, ok := t.long(v)
		return binary.AppendVarint(dst, n), ok && (t.node.Type == "long" || n == int64(int32(n)))
	case avroFloat:
		f, ok := exact.Single(v)
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(f)), ok
	case avroDouble:
		f, ok := exact.Double(v)
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f)), ok
	case avroString:
		text, ok := exact.Text(v)
		return appendSized(dst, text), ok
	case avroEnum:
		at := slices.Index(t.names, v.Text())
		return binary.AppendVarint(dst, int64(at)), at >= 0
	case avroBytes:
		b, ok := t.bytesOf(v)
		return appendSized(dst, b), ok
	case avroFixed:
		b, ok := t.bytesOf(v)
		return append(dst, b...), ok && uint64(len(b)) == t.size
	default:
		return dst, t.kind == avroNull && v.IsNull()
	}
}

func (t *Schema) long(v value.Value) (int64, bool) {
	if t.unit == 0 {
		return exact.Integer(v, math.MinInt64, math.MaxInt64)
	}
	at, ok := exact.Instant(v)
	if at -= value.UnixEpoch; t.unit == format.Nanosecond {
		return int64(at) * 100, ok && max(at, -at) <= math.MaxInt64/100
	}
	return int64(at / t.unit), ok && at%t.unit == 0
}

func (t *Schema) bytesOf(v value.Value) ([]byte, bool) {
	if !t.decimal {
		return exact.Bytes(v)
	}
	n, scale, ok := exact.Decimal(v)
	if !ok || scale > t.node.Scale || t.node.Scale > format.MaxDecimalDigits {
		return nil, false
	}
	n.Mul(n, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.node.Scale-scale)), nil))
	return exact.TwosComplement(n, int(t.size)), len(new(big.Int).Abs(n).String()) <= t.node.Precision
}
