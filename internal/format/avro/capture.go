package avro

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tidemark/internal/format"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// The fields of a record that Event Hubs Capture writes for a message. IoT Hub's routing to storage writes the same,
// less the last two.
const (
	captureBody = "Body"
	captureTime = "EnqueuedTimeUtc"
)

var captureFields = []string{captureBody, captureTime, "Properties", "SystemProperties", "SequenceNumber", "Offset"}

// DecoderMaker prepares whichever format the options name, for the bodies in a Capture file.
type DecoderMaker func(options format.Options, paths [][]string) (func() format.Decoder, error)

// captureReader turns the records of a Capture file into the events in their bodies.
type captureReader struct {
	paths   [][]string
	options format.Options // of the bodies
	wanted  *format.Selection
	beside  []int // for each path, the column of the record that stands in if the event lacks it, or -1

	newDecoders DecoderMaker
	decoders    map[string]format.Decoder // by format
	events      record.Events
	message     [1]record.Message
	kept        value.Arena
	row         []value.Value
}

func newCaptureReader(bodies format.Options, paths [][]string, newDecoders DecoderMaker) *captureReader {
	r := &captureReader{
		paths: paths, options: bodies, newDecoders: newDecoders, decoders: map[string]format.Decoder{}, row: make([]value.Value, len(paths)),
	}
	recordPaths := [][]string{{captureBody}, {captureTime}}
	for _, path := range paths {
		column := -1
		if len(path) > 0 {
			column = slices.IndexFunc(captureFields, func(name string) bool { return strings.EqualFold(name, path[0]) })
		}
		if column >= 2 || column >= 0 && len(path) > 1 {
			column, recordPaths = len(recordPaths), append(recordPaths, path)
		}
		r.beside = append(r.beside, column)
	}
	r.wanted = format.NewSelection(recordPaths)
	return r
}

// asCapture gives a schema of Capture's fields and no others with its body left as bytes, or else nil.
func asCapture(schema *Schema) *Schema {
	body, arrival := slices.Index(schema.names, captureBody), slices.Index(schema.names, captureTime)
	if schema.kind != avroRecord || body < 0 || arrival < 0 || schema.parts[arrival].kind != avroString ||
		slices.ContainsFunc(schema.names, func(name string) bool { return !slices.Contains(captureFields, name) }) {
		return nil
	}
	for _, branch := range append([]*Schema{schema.parts[body]}, schema.parts[body].parts...) {
		if branch.kind == avroBytes {
			branch.raw = true
			return schema
		}
	}
	return nil
}

// parseCaptureTime reads Capture's spelling, which has the month first, or IoT Hub's ISO 8601.
func parseCaptureTime(text string) (value.Time, bool) {
	for _, layout := range []string{"1/2/2006 3:04:05 PM", "1/2/2006 15:04:05"} {
		if t, err := time.Parse(layout, text); err == nil {
			return value.TimeOf(t), true
		}
	}
	return value.ParseTime(text)
}

// decoderFor gives the decoder for a body, which is in the input's format. If that is Avro with no schema, it says
// only what the file is, and a body is then JSON unless it is itself an Avro container.
func (r *captureReader) decoderFor(body string) (format.Decoder, error) {
	options := r.options
	if options.Name == "avro" && options.SchemaFile == "" && !strings.HasPrefix(body, Magic) {
		options.Name = "json"
	}
	if r.decoders[options.Name] == nil {
		newDecoder, err := r.newDecoders(options, r.paths)
		if err != nil {
			return nil, err
		}
		r.decoders[options.Name] = newDecoder()
	}
	return r.decoders[options.Name], nil
}

// open emits the events in the body of one Capture record, whose values are outer.
func (r *captureReader) open(ctx context.Context, outer []value.Value, emit func(payload []byte, row []value.Value, err error)) error {
	body := value.UnsafeBytes(outer[0].Text())
	if len(body) == 0 {
		return nil
	}
	arrival, ok := parseCaptureTime(outer[1].Text())
	if !ok {
		emit(body, nil, fmt.Errorf("%s is %.40q, which is not a time", captureTime, outer[1].Text()))
		return nil
	}
	decoder, err := r.decoderFor(outer[0].Text())
	if err != nil {
		return err
	}
	r.message[0] = record.Message{Payload: body}
	r.events.Messages, r.events.Width = r.message[:], len(r.paths)
	if err := decoder.Decode(ctx, &r.events); err != nil {
		return err
	}
	outer[1] = value.Datetime(arrival)
	if slices.Contains(r.beside, 0) && !utf8.Valid(body) {
		outer[0] = new(format.Memory).Base64(body)
	}
	for i := range int(r.message[0].Events) {
		r.fill(r.events.Values[i*len(r.paths):], outer)
		emit(body, r.row, nil)
	}
	if err := r.message[0].Err; err != nil {
		emit(body, nil, fmt.Errorf("the Body of a Capture record, read by the input's format: %w", err))
	}
	return nil
}

func (r *captureReader) fill(event, outer []value.Value) {
	for i, path := range r.paths {
		switch {
		case len(path) == 1 && strings.EqualFold(path[0], format.ArrivalField):
			r.row[i] = outer[1]
		case event[i].IsNull() && r.beside[i] >= 0:
			r.row[i] = outer[r.beside[i]]
		default:
			r.row[i] = r.kept.Clone(event[i]) // the decoder's memory goes to the next body
		}
	}
}
