package connect

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

// Kafka Connect, and so Debezium, marks a logical type by a name on the schema of its plain encoding.
const (
	connectDecimal       = "org.apache.kafka.connect.data.Decimal"
	VariableScaleDecimal = "io.debezium.data.VariableScaleDecimal"
)

var errConnectDecimal = errors.New("a decimal that is not Base64 with a scale")

// Type is a logical type of Kafka Connect. The zero Type changes nothing.
type Type struct {
	Name  string
	Scale value.Value // of a decimal
}

// connectTimeUnit gives what a type counts since 1970, or 0. Times of day and durations stay numbers.
func connectTimeUnit(name string) value.Time {
	switch name {
	case "io.debezium.time.Date", "org.apache.kafka.connect.data.Date":
		return value.Day
	case "io.debezium.time.Timestamp", "org.apache.kafka.connect.data.Timestamp":
		return value.Millisecond
	case "io.debezium.time.MicroTimestamp":
		return value.Microsecond
	case "io.debezium.time.NanoTimestamp":
		return format.Nanosecond
	}
	return 0
}

func isConnectTimeText(name string) bool {
	return name == "io.debezium.time.ZonedTimestamp" || name == "io.debezium.time.IsoTimestamp" || name == "io.debezium.time.IsoDate"
}

// Converts reports whether the type changes any value.
func (t Type) Converts() bool {
	return t.Name == connectDecimal || t.Name == VariableScaleDecimal || connectTimeUnit(t.Name) != 0 || isConnectTimeText(t.Name)
}

// Convert leaves a time that is no datetime as it came: PostgreSQL's infinity is an ordinary value of a column.
func (t Type) Convert(v value.Value, memory *format.Memory) (value.Value, error) {
	switch kind := v.Kind(); {
	case kind == value.KindText && t.Name == connectDecimal:
		return base64Decimal(memory, v, t.Scale)
	case kind == value.KindRecord && t.Name == VariableScaleDecimal:
		return base64Decimal(memory, v.At("value"), v.At("scale"))
	case kind == value.KindBigint && connectTimeUnit(t.Name) != 0:
		if instant, ok := format.SinceEpoch(v.Bigint(), connectTimeUnit(t.Name)); ok {
			return instant, nil
		}
	case kind == value.KindText && isConnectTimeText(t.Name):
		// An IsoDate has a zone and no time: 2026-03-04Z.
		if instant, ok := value.ParseTime(strings.TrimSuffix(v.Text(), "Z")); ok {
			return value.Datetime(instant), nil
		}
	}
	return v, nil
}

// base64Decimal takes the scale as a number or, as a schema's parameters hold it, as text.
func base64Decimal(m *format.Memory, unscaled, scale value.Value) (value.Value, error) {
	var buffer [32]byte
	digits, err := base64.StdEncoding.AppendDecode(buffer[:0], value.UnsafeBytes(unscaled.Text()))
	places := scale.Bigint()
	if err == nil && scale.Kind() != value.KindBigint {
		places, err = strconv.ParseInt(scale.Text(), 10, 32)
	}
	if err != nil || unscaled.Kind() != value.KindText {
		return value.Null, errConnectDecimal
	}
	return m.Decimal(digits, places)
}
