package format

import (
	"strings"
	"testing"
)

func TestAnotherFormatsBytesNameTheSetting(t *testing.T) {
	const event = `{"n":1}`
	_, registered := newFakeRegistry(t)
	formats := map[string]Options{
		"json": {}, "debezium": {Name: "debezium"}, "csv": {Name: "csv"}, "container": {Name: "avro"},
		"bare": bareAvro(t, "n", `"int"`), "protobuf": protoOptions(t, ""), "registry": registered, "gzip": {Compression: "gzip"},
	}
	for _, c := range []struct{ payload, remedy, formats string }{
		{compressed(compressors[0].open, event), "set compression: gzip", "json debezium csv container bare protobuf registry"},
		{"\x78\x9c\x03\x00\x00\x00\x00\x01", "set compression: deflate", "json csv protobuf gzip"},
		{framed(9, event), "set schema_registry", "json debezium csv container bare protobuf"},
		{avroContainerOf(t, 1), "set format: avro", "json debezium csv protobuf registry"},
		{event, "set format: json", "csv container bare protobuf registry"},
		{event, "remove compression", "gzip"},
		{"n,m\n1,2\n", "set format: csv", "json debezium container bare protobuf registry"},
		{"\x10\x07\x18\x01", "set format and schema_file", "json debezium csv"},
	} {
		for name := range strings.FieldsSeq(c.formats) {
			if got, err := newTestDecoder(t, formats[name], "n").rows(t, c.payload); err == nil || !strings.Contains(err.Error(), c.remedy) {
				t.Errorf("%.20q as %s: got %s, %v; want %q", c.payload, name, got, err, c.remedy)
			}
		}
	}
	for _, payload := range []string{`{"n":`, "hello", "{\"a\":1,\"b\n\":2,\"c\":3}"} {
		if _, err := newTestDecoder(t, Options{}, "n").rows(t, payload); err == nil || strings.Contains(err.Error(), "looks like") {
			t.Errorf("%q: %v", payload, err)
		}
	}
}
