package protobuf

import (
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"tidemark/internal/value"
)

// mapping is the kind of value that a message becomes.
type mapping uint8

const (
	asRecord    mapping = iota
	asTimestamp         // a datetime
	asWrapper           // the value of its one field
	asDecimal           // a number, from its fields value and scale
	asDate              // a datetime
	asTimeOfDay         // milliseconds
)

// mappingOf takes Google's date and time of day for Connect's types only if Connect wrote them. Others may leave
// out parts, such as the year of a birthday.
func mappingOf(message protoreflect.MessageDescriptor, fromConnect bool) mapping {
	switch path, name := message.ParentFile().Path(), message.FullName(); {
	case path == "google/protobuf/timestamp.proto":
		return asTimestamp
	case path == "google/protobuf/wrappers.proto":
		return asWrapper
	case name == "confluent.type.Decimal", fromConnect && name.Name() == "VariableScaleDecimal":
		return asDecimal
	case fromConnect && name == "google.type.Date":
		return asDate
	case fromConnect && name == "google.type.TimeOfDay":
		return asTimeOfDay
	default:
		return asRecord
	}
}

// dateOf leaves a date that is no datetime as a record.
func dateOf(date value.Value) value.Value {
	year, month, day := int(date.At("year").Bigint()), time.Month(date.At("month").Bigint()), int(date.At("day").Bigint())
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if year < 1 || year > 9999 || t.Month() != month || t.Day() != day {
		return date
	}
	return value.Datetime(value.TimeOf(t))
}

func millisecondOfDay(t value.Value) value.Value {
	seconds := t.At("hours").Bigint()*3600 + t.At("minutes").Bigint()*60 + t.At("seconds").Bigint()
	return value.Bigint(seconds*1000 + t.At("nanos").Bigint()/1e6)
}
