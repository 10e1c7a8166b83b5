package registry_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	avrolib "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
	"tidemark/internal/format/json"
	"tidemark/internal/format/protobuf"
	"tidemark/internal/format/registry"
	"tidemark/internal/retry"
	"tidemark/internal/value"
)

func rowOf(t testing.TB, text string) value.Value {
	row, err := json.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return row
}

func schemaFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "schema.proto")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// roundTrips writes each row, and reads its field v back, with our decoder and with the library's.
// A case is a value of v that comes back as it is, "GIVEN => READ" or "GIVEN => !ERROR". "row " starts a whole row.
func roundTrips(t *testing.T, name, schema string, library func(path string, message []byte) error, cases []string) {
	t.Helper()
	_, options := formattest.NewFakeRegistry(t)
	subject := registry.Subject{Format: name, Name: "s", SchemaFile: schemaFile(t, schema), MessageType: "Outer.Row", Registry: options.Registry}
	encoder, err := subject.Encoder(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	decoder := formattest.NewDecoder(t, options, "v")
	for _, c := range cases {
		given, want, differs := strings.Cut(c, " => ")
		if !differs {
			want = given
		}
		row, whole := strings.CutPrefix(given, "row ")
		if !whole {
			row = `{"V":` + given + `}`
		}
		message, err := encoder.Append(nil, rowOf(t, row))
		if reason, refused := strings.CutPrefix(want, "!"); refused || err != nil {
			if !refused || err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("%s\n%s: %v", schema, c, err)
			}
			continue
		}
		if got, err := decoder.Rows(t, string(message)); got != "["+want+"]" || err != nil {
			t.Errorf("%s\n%s: read back as %s, %v", schema, c, got, err)
		}
		if err := library(subject.SchemaFile, message[registry.HeaderBytes:]); err != nil {
			t.Errorf("%s\n%s: %v", schema, c, err)
		}
	}
}

func TestAvroIsWrittenExactlyOrRefused(t *testing.T) {
	for field, cases := range map[string][]string{
		`"int"`:                {"-2147483648", "2147483648 => !int", "2.0 => 2", "2.5 => !v: ", `"2" => !int`, "null => !null", "row {} => !null", `row {"v":1,"w":2} => !w: `, `row {"w":null,"v":1} => 1`},
		`"long", "default": 7`: {"9223372036854775807", "1e19 => !long", "row {} => 7", "null => !null"},
		`"float"`:              {"20.49", "0.1234567891 => !float", "16777217 => !float", "1e300 => !float"},
		`"double"`:             {"0.1", "9007199254740993 => !double"},
		`["null","string"]`:    {`"é"`, "null", "row {} => null", "1 => !string"},
		`["boolean","long"]`:   {"1", "5"},
		`"bytes"`:              {`"AP8="`, `"no!" => !bytes`},
		`{"type":"enum","name":"E","symbols":["A","B"]}`:          {`"B"`, `"C" => !enum`},
		`{"type":"map","values":{"type":"array","items":"long"}}`: {`{"a":[1,2],"b":[]}`, `{"a":[null]} => !v: a: `},
		`["null","Row"]`: {`{"v":{"v":null}}`, `{"x":1} => !v: x: `},
		`{"type":"long","logicalType":"timestamp-millis"}`:                                       {`"1969-12-31T23:59:59.9990000Z"`, `"2026-01-01T00:00:00.0001Z" => !timestamp-millis`, "5 => !timestamp"},
		`{"type":"long","logicalType":"timestamp-nanos"}`:                                        {`"2026-01-01T00:00:00.0000001Z"`, `"2300-01-01T00:00:00Z" => !timestamp`, `"2026-01-01T00:00:00.000000001Z" => !timestamp`},
		`{"type":"int","logicalType":"date"}`:                                                    {`"2026-01-02T00:00:00.0000000Z"`, `"2026-01-02T01:00:00Z" => !date`},
		`{"type":"bytes","logicalType":"decimal","precision":5,"scale":2}`:                       {"-1.28", "1.28", "999.99", "1000 => !decimal", "0.125 => !decimal"},
		`{"type":"fixed","name":"F","size":16,"logicalType":"decimal","precision":30,"scale":2}`: {"-0.5", `"1234567890123456789012.34"`},
	} {
		schema := `{"type":"record","name":"Row","fields":[{"name":"v","type":` + field + `}]}`
		roundTrips(t, "avro", schema, func(_ string, message []byte) error {
			parsed, err := avrolib.Parse(schema)
			if err == nil {
				_, err = parsed.Decode(message, new(any))
			}
			return err
		}, cases)
	}
}

func TestProtobufIsWrittenExactlyOrRefused(t *testing.T) {
	long := `"` + strings.Repeat("x", 200) + `"`
	for fields, cases := range map[string][]string{
		"int32 v = 1;":                          {"-5", "2147483648 => !int32", "null => !read back as zero", "row {} => 0", `row {"w":1} => !w: `},
		"optional sint64 v = 1;":                {"-5", "0", "null", "0.5 => !sint64"},
		"fixed64 v = 1;":                        {`"18446744073709551615"`, "-1 => !fixed64"},
		"repeated sfixed32 v = 1;":              {"[-1,2]", "[]", "[null] => !null", "1 => !repeated"},
		"float v = 1;":                          {"20.49", "0.1234567891 => !float"},
		"bytes v = 1;":                          {`"AP8="`},
		"enum E {A = 0; B = 1;} E v = 1;":       {`"B"`, `"C" => !enum`},
		"oneof o {string v = 1; double w = 2;}": {`row {"v":"a","w":null} => "a"`, `row {"v":"a","w":1} => !oneof`},
		"map<int32, string> v = 1;":             {`{"7":` + long + `}`, `{"a":"b"} => !int32`, `{"7":null} => !null`},
		"message M {repeated string s = 1;} repeated M v = 1;": {`[{"s":["a",` + long + `]},{"s":[]}]`},
		"google.protobuf.Timestamp v = 1;":                     {`"1969-12-31T23:59:59.0000001Z"`, "1 => !Timestamp"},
		"google.protobuf.DoubleValue v = 1;":                   {"0.5", "null"},
		"confluent.type.Decimal v = 1;":                        {"-12.345"},
	} {
		schema := `syntax = "proto3"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
			import "confluent/type/decimal.proto"; message First {} message Outer { message Row {` + fields + `} }`
		roundTrips(t, "protobuf", schema, func(path string, message []byte) error {
			descriptor, err := protobuf.ReadMessageType(path, "Outer.Row")
			if err != nil {
				return err
			}
			if string(message[:3]) != "\x04\x02\x00" {
				t.Errorf("the message indexes are %x", message[:3])
			}
			return proto.Unmarshal(message[3:], dynamicpb.NewMessage(descriptor))
		}, cases)
	}
}

func TestTheLatestSchemaAndItsReferences(t *testing.T) {
	server, options := formattest.NewFakeRegistry(t)
	server.SeedSchema("part", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Part { int32 n = 1; }`})
	server.SeedSchema("s", 1, 2, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Row {}`})
	server.SeedSchema("s", 2, 3, sr.Schema{
		Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import "part.proto"; message Row { Part v = 1; }`,
		References: []sr.SchemaReference{{Name: "part.proto", Subject: "part", Version: 1}},
	})
	encoder, err := registry.Subject{Format: "protobuf", Name: "s", Registry: options.Registry}.Encoder(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := encoder.Append(nil, rowOf(t, `{"v":{"n":4}}`)); string(got) != formattest.Framed(3, "\x00\x0a\x02\x08\x04") {
		t.Errorf("%x, %v", got, err)
	}
	for name, want := range map[string]string{"s": "is PROTOBUF", "none": "register one"} {
		_, err := registry.Subject{Format: "avro", Name: name, Registry: options.Registry}.Encoder(t.Context())
		if !retry.IsPermanent(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	row := rowOf(b, `{"device":"sensor-17","count":1234,"mean":20.49,"at":null}`)
	row.Fields()[3].Value = value.Datetime(value.UnixMilli(1_800_000_000_000))
	for name, schema := range map[string]string{
		"avro": `{"type":"record","name":"Row","fields":[{"name":"device","type":"string"},{"name":"count","type":"long"},
			{"name":"mean","type":["null","double"]},{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`,
		"protobuf": `syntax = "proto3"; import "google/protobuf/timestamp.proto";
			message Row { string device = 1; int64 count = 2; optional double mean = 3; google.protobuf.Timestamp at = 4; }`,
	} {
		b.Run(name, func(b *testing.B) {
			server := srfake.New()
			defer server.Close()
			subject := registry.Subject{Format: name, Name: "s", SchemaFile: schemaFile(b, schema), Registry: &format.Registry{URL: server.URL()}}
			encoder, err := subject.Encoder(b.Context())
			var message []byte
			for b.ReportAllocs(); err == nil && b.Loop(); {
				message, err = encoder.Append(message[:0], row)
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
