package debezium

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/format/json"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

var errNoImage = errors.New("the Debezium event has no row in after; for MongoDB, set the connector's capture.mode " +
	"to change_streams_update_full")

// images are the row after a change and before it.
type images [2]value.Value

var imagePaths = [][]string{{"after"}, {"before"}, {"payload", "after"}, {"payload", "before"}}

// imageReader takes a second look at a message in whose row the query's paths found nothing. Those paths cannot
// tell a row of NULLs from an image that is no record, and building every image whole would slow all jobs.
type imageReader struct {
	decoder format.Decoder
	events  record.Events
	message [1]record.Message
}

// read builds the images of a message's events. It reports false if some image cannot be built. That image
// is a record with a bad value in a column that the query does not read, so the row is good as it is.
func (r *imageReader) read(ctx context.Context, payload []byte, events int) (bool, error) {
	r.message[0] = record.Message{Payload: payload}
	r.events.Messages, r.events.Width = r.message[:], len(imagePaths)
	if err := r.decoder.Decode(ctx, &r.events); err != nil {
		return false, format.FatalError{Cause: err}
	}
	return int(r.message[0].Events) == events, nil
}

func (r *imageReader) of(event int, enveloped bool) images {
	row := r.events.Values[event*len(imagePaths):]
	if enveloped {
		return images(row[2:])
	}
	return images(row)
}

// documents parses images that are text, as MongoDB's are. Records are left to the query's paths, so it
// reports whether there was any text.
func (both images) documents(deleted bool, memory *format.Memory) (_ images, found bool, err error) {
	if both[0].IsNull() && !deleted {
		return both, false, errNoImage
	}
	for i, image := range both {
		kind := image.Kind()
		if kind == value.KindText {
			if both[i], err = json.Parse(value.UnsafeBytes(image.Text())); err == nil && both[i].Kind() == value.KindRecord {
				memory.Budget.Spend(both[i].Size())
				both[i], found = withoutMongoWrappers(both[i], memory), true
				continue
			}
		}
		if kind != value.KindNull && kind != value.KindRecord && (i == 1) == deleted {
			return both, false, fmt.Errorf("the Debezium event's %s is of type %s, and neither a record nor a MongoDB document",
				imagePaths[i][0], kind)
		}
	}
	return both, found, nil
}

// withoutMongoWrappers replaces, in place, the records by which MongoDB's Extended JSON marks types,
// such as {"$numberLong": "7"}.
func withoutMongoWrappers(v value.Value, memory *format.Memory) value.Value {
	elements, fields := v.Elements(), v.Fields()
	for i := range elements {
		elements[i] = withoutMongoWrappers(elements[i], memory)
	}
	for i := range fields {
		fields[i].Value = withoutMongoWrappers(fields[i].Value, memory)
	}
	if len(fields) == 1 && strings.HasPrefix(fields[0].Name, "$") {
		if plain, ok := mongoValue(fields[0].Name, fields[0].Value, memory); ok {
			return plain
		}
	}
	return v
}

func mongoValue(wrapper string, v value.Value, memory *format.Memory) (value.Value, bool) {
	switch wrapper {
	case "$oid":
		return v, true
	case "$numberInt", "$numberLong":
		n, err := strconv.ParseInt(v.Text(), 10, 64)
		return value.Bigint(n), err == nil
	case "$numberDouble":
		f, err := strconv.ParseFloat(v.Text(), 64)
		return format.Finite(f), err == nil
	case "$numberDecimal":
		return mongoDecimal(v.Text(), memory)
	case "$date":
		if v.Kind() == value.KindBigint {
			return format.SinceEpoch(v.Bigint(), value.Millisecond)
		}
		instant, ok := value.ParseTime(v.Text())
		return value.Datetime(instant), ok
	}
	return v, false
}

// mongoDecimal reads a spelling such as 19.99 or 1.5E+3.
func mongoDecimal(text string, memory *format.Memory) (value.Value, bool) {
	if text == "NaN" || strings.HasSuffix(text, "Infinity") {
		return value.Null, true
	}
	mantissa, power, hasPower := strings.Cut(strings.ToUpper(text), "E")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	exponent, err := strconv.ParseInt(power, 10, 32)
	scale := len(fraction) - int(exponent)
	if hasPower && err != nil || len(mantissa) > format.MaxDecimalDigits || max(scale, -scale) > format.MaxDecimalDigits {
		return value.Null, false
	}
	n, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		return value.Null, false
	}
	return memory.ScaledInteger(n, scale), true
}
