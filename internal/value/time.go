package value

import (
	"encoding/binary"
	"math"
	"time"
)

// Time is an instant in UTC, in ticks of 100 ns since 0001-01-01T00:00:00Z, or a span of such ticks.
type Time int64

// Spans of time.
const (
	Tick        Time = 1
	Microsecond      = 10 * Tick
	Millisecond      = 1000 * Microsecond
	Second           = 1000 * Millisecond
	Minute           = 60 * Second
	Hour             = 60 * Minute
	Day              = 24 * Hour
)

// Landmarks. Beginning and Never lie outside the valid datetimes, with room to add any span without overflow.
const (
	UnixEpoch = 719162 * Day
	MaxTime   = 3652059*Day - Tick // the end of the year 9999
	Beginning = Time(math.MinInt64 / 4)
	Never     = Time(math.MaxInt64 / 4 * 3)
)

// TimeOf converts a clock reading.
func TimeOf(t time.Time) Time { return UnixEpoch + Time(t.Unix())*Second + Time(t.Nanosecond()/100) }

// UnixMilli converts a Kafka or Redis stamp.
func UnixMilli(ms int64) Time { return UnixEpoch + Time(ms)*Millisecond }

// SpanOf converts a duration.
func SpanOf(d time.Duration) Time { return Time(d / 100) }

// Go converts a valid instant for the time package.
func (t Time) Go() time.Time {
	return time.Unix(int64(t/Second-UnixEpoch/Second), int64(t%Second)*100).UTC()
}

// Duration converts a span for the time package.
func (t Time) Duration() time.Duration { return time.Duration(t) * 100 }

// Valid reports whether t is a datetime: years 1 to 9999.
func (t Time) Valid() bool { return t >= 0 && t <= MaxTime }

// CeilTo is the first instant at or after t on the grid of offset plus multiples of step.
func (t Time) CeilTo(step, offset Time) Time {
	behind := (offset - t) % step
	if behind < 0 {
		behind += step
	}
	return t + behind
}

// String is the instant as ASA prints it: 2026-01-01T00:00:10.0000000Z.
func (t Time) String() string { return string(t.Append(nil)) }

// Append adds the text of String to dst.
func (t Time) Append(dst []byte) []byte {
	if !t.Valid() {
		return t.Go().AppendFormat(dst, "2006-01-02T15:04:05.0000000Z")
	}
	// Most rows of results hold a datetime, and the time package writes it a digit at a time.
	const zeros = '0' * eachByte
	year, month, day := t.Go().Date()
	seconds := uint64(t % Day / Second)
	date := spreadDigits(uint64(year*10000+int(month)*100+day)) | zeros
	clock := spreadDigits(seconds/3600*10000+seconds/60%60*100+seconds%60) | zeros
	dst = binary.LittleEndian.AppendUint64(dst, date&0xFFFFFFFF|'-'<<32|date>>32&0xFFFF<<40|'-'<<56)
	dst = binary.LittleEndian.AppendUint64(dst, date>>48|'T'<<16|clock>>16&0xFFFF<<24|':'<<40|clock>>32<<48)
	dst = append(dst, ':', byte(clock>>48), byte(clock>>56), '.')
	return binary.LittleEndian.AppendUint64(dst, (spreadDigits(uint64(t%Second))|zeros)>>8|'Z'<<56)
}
