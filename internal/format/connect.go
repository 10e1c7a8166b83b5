package format

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	"tidemark/internal/value"
)

// Kafka Connect, and so Debezium, marks a logical type by a name on the schema of its plain encoding.
const (
	connectDecimal       = "org.apache.kafka.connect.data.Decimal"
	variableScaleDecimal = "io.debezium.data.VariableScaleDecimal"
)

var errConnectDecimal = errors.New("a decimal that is not Base64 with a scale")

// connectType is a logical type of Kafka Connect. The zero connectType changes nothing.
type connectType struct {
	name  string
	scale value.Value // of a decimal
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
		return nanosecond
	}
	return 0
}

func isConnectTimeText(name string) bool {
	return name == "io.debezium.time.ZonedTimestamp" || name == "io.debezium.time.IsoTimestamp" || name == "io.debezium.time.IsoDate"
}

func (t connectType) converts() bool {
	return t.name == connectDecimal || t.name == variableScaleDecimal || connectTimeUnit(t.name) != 0 || isConnectTimeText(t.name)
}

// convert leaves a time that is no datetime as it came: PostgreSQL's infinity is an ordinary value of a column.
func (t connectType) convert(v value.Value, memory *Memory) (value.Value, error) {
	switch kind := v.Kind(); {
	case kind == value.KindText && t.name == connectDecimal:
		return memory.base64Decimal(v, t.scale)
	case kind == value.KindRecord && t.name == variableScaleDecimal:
		return memory.base64Decimal(v.At("value"), v.At("scale"))
	case kind == value.KindBigint && connectTimeUnit(t.name) != 0:
		if instant, ok := sinceEpoch(v.Bigint(), connectTimeUnit(t.name)); ok {
			return instant, nil
		}
	case kind == value.KindText && isConnectTimeText(t.name):
		// An IsoDate has a zone and no time: 2026-03-04Z.
		if instant, ok := value.ParseTime(strings.TrimSuffix(v.Text(), "Z")); ok {
			return value.Datetime(instant), nil
		}
	}
	return v, nil
}

// base64Decimal takes the scale as a number or, as a schema's parameters hold it, as text.
func (m *Memory) base64Decimal(unscaled, scale value.Value) (value.Value, error) {
	var buffer [32]byte
	digits, err := base64.StdEncoding.AppendDecode(buffer[:0], value.UnsafeBytes(unscaled.Text()))
	places := scale.Bigint()
	if err == nil && scale.Kind() != value.KindBigint {
		places, err = strconv.ParseInt(scale.Text(), 10, 32)
	}
	if err != nil || unscaled.Kind() != value.KindText {
		return value.Null, errConnectDecimal
	}
	return m.decimal(digits, places)
}
