package format

import (
	"encoding/base64"
	"math"

	"tidemark/internal/value"
)

// Nanosecond stands for the one unit of time that is shorter than a tick.
const Nanosecond value.Time = -1

// SinceEpoch converts a count of units, each of the given span, since 1970.
func SinceEpoch(count int64, unit value.Time) (_ value.Value, valid bool) {
	if unit == Nanosecond {
		count, unit = count/100, value.Tick
	}
	// The product is taken as a float too, where it cannot overflow.
	t := value.UnixEpoch + value.Time(count)*unit
	return value.Datetime(t), math.Abs(float64(count)*float64(unit)) <= float64(value.MaxTime) && t.Valid()
}

// Finite gives NULL for NaN and the infinities, which the query language lacks.
func Finite(f float64) value.Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return value.Null
	}
	return value.Float(f)
}

// Base64 spells bytes as text.
func (m *Memory) Base64(b []byte) value.Value {
	text := m.Bytes(base64.StdEncoding.EncodedLen(len(b)))
	base64.StdEncoding.Encode(text, b)
	return value.UnsafeText(text)
}
