package formats_test

import (
	"strings"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
)

func TestAnotherFormatsBytesNameTheSetting(t *testing.T) {
	const event = `{"n":1}`
	_, registered := formattest.NewFakeRegistry(t)
	formats := map[string]format.Options{
		"json": {}, "debezium": {Name: "debezium"}, "csv": {Name: "csv"}, "container": {Name: "avro"},
		"bare": formattest.BareAvro(t, "n", `"int"`), "protobuf": formattest.ProtoOptions(t, ""), "registry": registered, "gzip": {Compression: "gzip"},
	}
	for _, c := range []struct{ payload, remedy, formats string }{
		{formattest.Compressed(formattest.Compressors[0].Open, event), "set compression: gzip", "json debezium csv container bare protobuf registry"},
		{"\x78\x9c\x03\x00\x00\x00\x00\x01", "set compression: deflate", "json csv protobuf gzip"},
		{formattest.Framed(9, event), "set schema_registry", "json debezium csv container bare protobuf"},
		{formattest.AvroContainerOf(t, 1), "set format: avro", "json debezium csv protobuf registry"},
		{event, "set format: json", "csv container bare protobuf registry"},
		{event, "remove compression", "gzip"},
		{"n,m\n1,2\n", "set format: csv", "json debezium container bare protobuf registry"},
		{"\x10\x07\x18\x01", "set format and schema_file", "json debezium csv"},
	} {
		for name := range strings.FieldsSeq(c.formats) {
			if got, err := formattest.NewDecoder(t, formats[name], "n").Rows(t, c.payload); err == nil || !strings.Contains(err.Error(), c.remedy) {
				t.Errorf("%.20q as %s: got %s, %v; want %q", c.payload, name, got, err, c.remedy)
			}
		}
	}
	for _, payload := range []string{`{"n":`, "hello", "{\"a\":1,\"b\n\":2,\"c\":3}"} {
		if _, err := formattest.NewDecoder(t, format.Options{}, "n").Rows(t, payload); err == nil || strings.Contains(err.Error(), "looks like") {
			t.Errorf("%q: %v", payload, err)
		}
	}
}
