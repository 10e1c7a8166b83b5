package javascript

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/dop251/goja"

	"tidemark/internal/value"
)

// The limits of a result. They also stop a cycle, and a sparse array of vast length.
const (
	maxResultDepth  = 100
	maxResultValues = 1_000_000
)

var errResultTooLarge = fmt.Errorf("the script's result holds itself, nests over %d deep or has over %d values", maxResultDepth, maxResultValues)

// toScript copies all text, since a script may keep it. Like goja itself it panics with a script's exception.
func (r *Runtime) toScript(v value.Value) goja.Value {
	switch v.Kind() {
	case value.KindBigint:
		return r.vm.ToValue(v.Bigint())
	case value.KindFloat:
		return r.vm.ToValue(v.Float())
	case value.KindBit:
		return r.vm.ToValue(v.Bit())
	case value.KindText:
		return r.vm.ToValue(r.arena.String(v.Text()))
	case value.KindDatetime:
		date, err := r.vm.New(r.date, r.vm.ToValue(v.Datetime().Go().UnixMilli()))
		rethrow(err)
		return date
	case value.KindArray:
		elements := make([]any, len(v.Elements()))
		for i, element := range v.Elements() {
			elements[i] = r.toScript(element)
		}
		return r.vm.NewArray(elements...)
	case value.KindRecord:
		object := r.vm.NewObject()
		for _, field := range v.Fields() {
			// Defining, unlike setting, makes a field named __proto__ an ordinary one.
			rethrow(object.DefineDataProperty(r.arena.String(field.Name), r.toScript(field.Value), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE))
		}
		return object
	default:
		return goja.Null()
	}
}

func rethrow(err error) {
	if err != nil {
		panic(err)
	}
}

func (r *Runtime) fromScript(v goja.Value) (value.Value, error) {
	reader := resultReader{arena: &r.arena, room: maxResultValues, textRoom: memoryLimit()}
	return reader.read(v, 0)
}

type resultReader struct {
	arena    *value.Arena
	room     int64
	textRoom int64 // text counts each time that it occurs, since an output writes it each time
}

func (r *resultReader) read(v goja.Value, depth int) (value.Value, error) {
	if object, ok := v.(*goja.Object); ok {
		return r.readObject(object, depth+1)
	}
	switch {
	case v == nil || goja.IsNull(v) || goja.IsUndefined(v):
		return value.Null, nil
	case goja.IsNumber(v):
		return number(v.ToFloat()), nil
	case goja.IsString(v):
		if r.textRoom -= int64(bytesOf(v)); r.textRoom < 0 {
			return value.Null, errOverMemory()
		}
		return value.Text(v.String()), nil
	}
	if set, ok := v.Export().(bool); ok {
		return value.Bit(set), nil
	}
	return value.Null, errors.New("the script returned a BigInt or Symbol, which has no SQL type")
}

func number(f float64) value.Value {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return value.Null
	case f == math.Trunc(f) && f >= -0x1p63 && f < 0x1p63:
		return value.Bigint(int64(f))
	default:
		return value.Float(f)
	}
}

func (r *resultReader) readObject(object *goja.Object, depth int) (value.Value, error) {
	if depth > maxResultDepth {
		return value.Null, errResultTooLarge
	}
	class := object.ClassName()
	if tag := object.GetSymbol(goja.SymToStringTag); tag != nil && goja.IsString(tag) {
		class = tag.String() // goja's class for a Map, Set or Promise is Object
	}
	switch class {
	case "Object":
		return r.readRecord(object, depth)
	case "Array":
		return r.readArray(object, depth)
	case "Date":
		return readDate(object)
	default:
		return value.Null, fmt.Errorf("the script returned %.100s, of type %.40s, which has no SQL type", object.String(), class)
	}
}

func readDate(object *goja.Object) (value.Value, error) {
	t, valid := object.Export().(time.Time)
	if !valid {
		return value.Null, nil
	}
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return value.Null, fmt.Errorf("the script returned a Date in the year %d, outside 1 to 9999", year)
	}
	return value.Datetime(value.TimeOf(t)), nil
}

func (r *resultReader) readRecord(object *goja.Object, depth int) (_ value.Value, err error) {
	names := object.Keys()
	if r.room -= int64(len(names)); r.room < 0 {
		return value.Null, errResultTooLarge
	}
	fields := r.arena.Fields(len(names))
	for i, name := range names {
		fields[i].Name = name
		if fields[i].Value, err = r.read(object.Get(name), depth); err != nil {
			return value.Null, err
		}
	}
	return value.Record(fields), nil
}

func (r *resultReader) readArray(object *goja.Object, depth int) (_ value.Value, err error) {
	length := max(object.Get("length").ToInteger(), 0)
	if r.room -= length; r.room < 0 {
		return value.Null, errResultTooLarge
	}
	elements := r.arena.Values(int(length))
	for i := range elements {
		if elements[i], err = r.read(object.Get(strconv.Itoa(i)), depth); err != nil {
			return value.Null, err
		}
	}
	return value.Array(elements), nil
}
