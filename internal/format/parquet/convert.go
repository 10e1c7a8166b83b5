package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go"
	metadata "github.com/parquet-go/parquet-go/format"

	"tidemark/internal/format"
	"tidemark/internal/format/json"
	"tidemark/internal/value"
)

// converter reads a value that is not NULL. Its result shares nothing with the page, and its error continues "the column holds".
type converter func(v *parquet.Value, memory *format.Memory) (value.Value, error)

var (
	errNotUTF8  = errors.New("text that is not UTF-8")
	errDatetime = errors.New("a datetime outside the years 1 to 9999")
)

func logicalTypeOf(t parquet.Type) metadata.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

func converterOf(t parquet.Type) converter {
	switch logical := logicalTypeOf(t).(type) {
	case *metadata.StringType, *metadata.EnumType:
		return readText
	case *metadata.JsonType:
		return readJSON
	case *metadata.UUIDType:
		return readUUID
	case *metadata.Float16Type:
		return readFloat16
	case *metadata.DecimalType:
		return decimalsOf(int64(logical.Scale))
	case *metadata.DateType:
		return datetimesIn(value.Day)
	case *metadata.TimestampType:
		return datetimesIn(unitOf(logical.Unit))
	case *metadata.IntType:
		if !logical.IsSigned {
			return readUnsigned
		}
	}
	return readPlain
}

func readPlain(v *parquet.Value, memory *format.Memory) (value.Value, error) {
	switch v.Kind() {
	case parquet.Boolean:
		return value.Bit(v.Boolean()), nil
	case parquet.Int32, parquet.Int64:
		return value.Bigint(integerOf(v)), nil
	case parquet.Int96:
		return readInt96(v)
	case parquet.Float:
		return format.Widened(v.Float()), nil
	case parquet.Double:
		return format.Finite(v.Double()), nil
	case parquet.ByteArray, parquet.FixedLenByteArray:
		return memory.Base64(v.ByteArray()), nil
	}
	return value.Null, nil
}

func integerOf(v *parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func readUnsigned(v *parquet.Value, memory *format.Memory) (value.Value, error) {
	if v.Kind() == parquet.Int32 {
		return value.Bigint(int64(v.Uint32())), nil
	}
	return memory.Unsigned(v.Uint64()), nil
}

func readText(v *parquet.Value, memory *format.Memory) (value.Value, error) {
	text := v.ByteArray()
	if !utf8.Valid(text) {
		return value.Null, errNotUTF8
	}
	return value.UnsafeText(append(memory.Bytes(len(text))[:0], text...)), nil
}

func readJSON(v *parquet.Value, memory *format.Memory) (value.Value, error) {
	parsed, err := json.Parse(v.ByteArray())
	if err != nil {
		return value.Null, fmt.Errorf("bad JSON: %w", err)
	}
	memory.Budget.Spend(parsed.Size())
	return parsed, nil
}

func readUUID(v *parquet.Value, memory *format.Memory) (value.Value, error) {
	b := v.ByteArray()
	return value.UnsafeText(fmt.Appendf(memory.Bytes(36)[:0], "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])), nil
}

// readFloat16 moves the bits to where a float has them, and scales for the other bias of the exponent.
func readFloat16(v *parquet.Value, _ *format.Memory) (value.Value, error) {
	const exponent = 0x7c00
	bits := uint64(binary.LittleEndian.Uint16(v.ByteArray()))
	if bits&exponent == exponent {
		return value.Null, nil
	}
	return value.Float(math.Float64frombits(bits>>15<<63|bits&0x7fff<<42) * 0x1p1008), nil
}

func decimalsOf(scale int64) converter {
	return func(v *parquet.Value, memory *format.Memory) (value.Value, error) {
		if kind := v.Kind(); kind != parquet.Int32 && kind != parquet.Int64 {
			return memory.Decimal(v.ByteArray(), scale)
		}
		var buffer [8]byte
		return memory.Decimal(binary.BigEndian.AppendUint64(buffer[:0], uint64(integerOf(v))), scale)
	}
}

func unitOf(unit metadata.TimeUnit) value.Time {
	switch unit.Value.(type) {
	case *metadata.MilliSeconds:
		return value.Millisecond
	case *metadata.MicroSeconds:
		return value.Microsecond
	}
	return format.Nanosecond
}

func datetimesIn(unit value.Time) converter {
	return func(v *parquet.Value, _ *format.Memory) (value.Value, error) {
		if t, valid := format.SinceEpoch(integerOf(v), unit); valid {
			return t, nil
		}
		return value.Null, errDatetime
	}
}

// readInt96 reads the timestamp of Spark, Hive and Impala: the nanoseconds of a day, and its Julian number.
func readInt96(v *parquet.Value) (value.Value, error) {
	const julianEpoch = 2440588
	words := v.Int96()
	day, valid := format.SinceEpoch(int64(words[2])-julianEpoch, value.Day)
	t := day.Datetime() + value.Time(int64(words[1])<<32|int64(words[0]))/100
	if !valid || !t.Valid() {
		return value.Null, errDatetime
	}
	return value.Datetime(t), nil
}
