package format

import (
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	"tidemark/internal/value"
)

// protoShape is the kind of value that a message becomes.
type protoShape uint8

const (
	shapeRecord    protoShape = iota
	shapeTimestamp            // a datetime
	shapeWrapper              // the value of its one field
	shapeDecimal              // a number, from its fields value and scale
	shapeDate                 // a datetime
	shapeTimeOfDay            // milliseconds
)

// shapeOf takes Google's date and time of day for Connect's types only if Connect wrote them. Others may leave
// out parts, such as the year of a birthday.
func shapeOf(message protoreflect.MessageDescriptor, connect bool) protoShape {
	switch path, name := message.ParentFile().Path(), message.FullName(); {
	case path == "google/protobuf/timestamp.proto":
		return shapeTimestamp
	case path == "google/protobuf/wrappers.proto":
		return shapeWrapper
	case name == "confluent.type.Decimal", connect && name.Name() == "VariableScaleDecimal":
		return shapeDecimal
	case connect && name == "google.type.Date":
		return shapeDate
	case connect && name == "google.type.TimeOfDay":
		return shapeTimeOfDay
	default:
		return shapeRecord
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
