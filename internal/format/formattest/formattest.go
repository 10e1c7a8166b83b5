package formattest

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// Compressors lists the ways in which a message may be compressed.
var Compressors = []struct {
	Name string
	Open func(io.Writer) io.WriteCloser
}{
	{"gzip", func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }},
	{"deflate", func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }},
	{"deflate", func(w io.Writer) io.WriteCloser { return Must(flate.NewWriter(w, 1)) }},
}

// Compressed gives text as a compressor writes it.
func Compressed(open func(io.Writer) io.WriteCloser, text string) string {
	var out bytes.Buffer
	w := open(&out)
	Must(io.WriteString(w, text))
	Must(0, w.Close())
	return out.String()
}

// AvroLongOf encodes a long.
func AvroLongOf(n int64) string { return string(binary.AppendVarint(nil, n)) }

// AvroBytesOf encodes bytes or a string.
func AvroBytesOf[T string | []byte](b T) string { return AvroLongOf(int64(len(b))) + string(b) }

// AvroRecordOf makes a schema from names and types in turn.
func AvroRecordOf(name string, fields ...string) string {
	var list []string
	for i := 0; i < len(fields); i += 2 {
		list = append(list, fmt.Sprintf(`{"name":%q,"type":%s}`, fields[i], fields[i+1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(list, ","))
}

// BareAvro gives the options for bare datums of a record with the given fields.
func BareAvro(t testing.TB, fields ...string) format.Options {
	return format.Options{Name: "avro", SchemaFile: SchemaFile(t, "e.avsc", AvroRecordOf("E", fields...))}
}

// ReadInPieces feeds a file to a reader a few bytes at a time, and prints its rows, and "!" for a bad event.
func ReadInPieces(t testing.TB, options format.Options, paths, file string, size int) string {
	t.Helper()
	reader := Must(formats.NewFileReaders(options, PathsOf(paths)))()
	var printed strings.Builder
	block := format.Block{Memory: new(format.Memory), Emit: func(_ int64, _ []byte, row []value.Value, err error) {
		if err != nil {
			printed.WriteString("!")
		} else {
			printed.WriteString(value.Array(row).String())
		}
	}}
	for end := 0; !block.Last; {
		end = min(end+size, len(file))
		block.Data, block.Last = []byte(file[block.Offset:end]), end == len(file)
		used, err := reader.Read(t.Context(), &block)
		if err != nil {
			return printed.String() + "!"
		}
		block.Offset += int64(used)
	}
	return printed.String()
}

// PathsOf splits "a b.c *" into paths, where * is the whole event.
func PathsOf(list string) [][]string {
	var paths [][]string
	for path := range strings.FieldsSeq(list) {
		if path == "*" {
			paths = append(paths, nil)
		} else {
			paths = append(paths, strings.Split(path, "."))
		}
	}
	return paths
}

// Decoder decodes one message at a time, and prints its rows.
type Decoder struct {
	t testing.TB
	format.Decoder
	Events record.Events
}

// NewDecoder makes a decoder for the paths that PathsOf finds in a list.
func NewDecoder(t testing.TB, options format.Options, paths string) *Decoder {
	t.Helper()
	newDecoder, err := formats.New(options, PathsOf(paths))
	if err != nil {
		t.Fatal(err)
	}
	return &Decoder{t, newDecoder(), record.Events{Width: len(PathsOf(paths))}}
}

// Rows decodes one message, and gives its rows as JSON and its error.
func (d *Decoder) Rows(t testing.TB, payload string) (string, error) {
	t.Helper()
	d.Events.Messages = []record.Message{{Payload: []byte(payload)}}
	if err := d.Decode(t.Context(), &d.Events); err != nil {
		t.Fatal(err)
	}
	message := d.Events.Messages[0]
	if len(d.Events.Values) != int(message.Events)*d.Events.Width {
		t.Fatalf("%d values for %d events", len(d.Events.Values), message.Events)
	}
	var printed strings.Builder
	for i := range int(message.Events) {
		printed.WriteString(value.Array(d.Events.Values[i*d.Events.Width:][:d.Events.Width]).String())
	}
	return printed.String(), message.Err
}

// Check decodes twice, since the second pass uses the templates that the decoder learned in the first.
func (d *Decoder) Check(payload, want, wantError string) {
	d.t.Helper()
	for range 2 {
		got, err := d.Rows(d.t, payload)
		if got != want || (err == nil) != (wantError == "") || err != nil && !strings.Contains(err.Error(), wantError) {
			d.t.Fatalf("%.200q\n got %.300s, %v\nwant %.300s, %s", payload, got, err, want, wantError)
		}
	}
}

// JsonCases are messages, with the rows or error that each gives.
var JsonCases = []struct{ Paths, Payload, Want, Err string }{
	{"a b", `{"A":1,"b":"x"}`, `[1,"x"]`, ""},
	{"a", "\uFEFF [ {\"a\" : 1} ,\r\n{\"a\":2}, ] {\"a\":3}{}\n", `[1][2][3][null]`, ""},
	{"a", " \n", ``, ""},
	{"a.b a a.B.c a *", `{"a":{"b":{"c":[]}}}`, `[{"c":[]},{"b":{"c":[]}},[],{"b":{"c":[]}},{"a":{"b":{"c":[]}}}]`, ""},
	{"a.b", `{"a":[{"b":1}]}{"a":{"b":2}}{"a":3}`, `[null][2][null]`, ""},
	{"a.b c", `{"a":{"b":1},"c":1,"a":{},"c":2}`, `[null,2]`, ""},
	{"*", `{"a":1,"b":2,"\u0061":3}`, `[{"a":3,"b":2}]`, ""},
	{"a", `{"a":[1.0,1e3,-0.25,-9223372036854775808,0.1234567890123456789,true,null]}`,
		`[[1.0,1000.0,-0.25,-9223372036854775808,0.12345678901234568,true,null]]`, ""},
	{"é", `{"É":"\ud83d\ude00\ud83d \"\u00e9\n"}`, "[\"😀\\\\ud83d \\\"é\\n\"]", ""},
	{"a", `{"a":1}{"a":2,}{"a":3}`, `[1]`, `expected a field name in double quotes but found "}", at byte 15`},
	{"a", `[{"a":1},7,{"a":2}]`, `[1][2]`, "must be an object, at byte 10"},
	{"a", `[{"a":1}`, `[1]`, "the text ends"},
	{"a", "// readings\n{}", ``, "JSON has no comments"},
	{"a", "```json\n{}\n```", ``, "Markdown fence"},
	{"a", `{"b":01}`, ``, "leading zero"},
	{"a", `{"b":9223372036854775808,"a":1}{"b":[1e999,NaN,-Infinity,nan,-inf],"a":2}{"b":NaN,"a":3}`, `[1][2][3]`, ""},
	{"a", "{\"\xff\":0,\"a\":1}", `[1]`, ""},
	{"*", "{\"\xff\":0}", ``, "not valid UTF-8"},
	{"a", `{"a":[9223372036854775807,9223372036854775808,-9223372036854775809,9007199254740993.0,9007199254740992.0]}`,
		`[[9223372036854775807,"9223372036854775808","-9223372036854775809",9007199254740993,9007199254740992.0]]`, ""},
	{"a", `{"a":1e999}`, ``, "too large for a float"},
	{"a", `{"a":null}{"a":nan}{"a":-Infinity}{"a":1}`, `[null][1]`, "nan is not a number that JSON or a query can hold: write null, at byte 16"},
	{"a", `{"b":NaNa}`, ``, `expected "," or "}"`},
	{"a", `{"x":{"id":1,"ID":2},"a":1}`, `[1]`, ""},
	{"t", `{"T":1,"t":2}{"t":3,"T":4}{"T":5}`, `[2][3][5]`, ""},
	{"ab", `{"AB":1,"Ab":2}{"Ab":3,"AB":4,"Ab":5}{"AB":NaN,"ab":6}`, `[1][5][6]`, ""},
	{"a.b a.c", `{"A":{"b":1,"c":1},"a":{"B":2,"b":3}}`, `[3,null]`, ""},
	{"* t", `{"T":1,"t":2}`, `[{"T":1,"t":2},2]`, ""},
	{"a", "{\"a\":\"\xff\"}{\"a\":1,\"b\":\"\xff\"}", `[1]`, "not valid UTF-8, at byte 6"},
	{"a", `{"b":"\x"}`, ``, "invalid escape"},
	{"a", "{\"b\":\"\n\"}", ``, "control character"},
	{"a", `{"b":` + strings.Repeat("[", format.MaxDepth-1) + strings.Repeat("]", format.MaxDepth-1) + `}`, `[null]`, ""},
	{"a", `{"b":` + strings.Repeat("[", format.MaxDepth), ``, "deeper than the limit"},
	{"b", strings.Repeat(`{"b":`, format.MaxDepth+1), ``, "deeper than the limit"},
}
