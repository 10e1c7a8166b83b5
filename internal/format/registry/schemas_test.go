package registry_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/format/formattest"
	"tidemark/internal/record"
	"tidemark/internal/retry"
)

func TestProtobufAsTheRegistryHoldsIt(t *testing.T) {
	options := formattest.WithSchema(t, "protobuf", sr.TypeProtobuf, `syntax = "proto3"; package shop;
		import "confluent/meta.proto"; import "confluent/type/decimal.proto";
		import "google/type/money.proto"; import "google/type/interval.proto"; import "google/protobuf/timestamp.proto";
		option (confluent.file_meta) = { doc: "orders" };
		message Order {
			repeated StockLevelsEntry stock_levels = 1;
			confluent.type.Decimal total = 2 [(confluent.field_meta) = { params: [{ key: "scale", value: "2" }], tags: ["PII"] }];
			google.type.Money fee = 3; google.type.Interval open = 4; google.protobuf.Timestamp at = 5; optional int32 n = 6;
			message StockLevelsEntry { option map_entry = true; string key = 1; int32 value = 2; }
			message Line { int32 count = 1; }
		}`)
	order := formattest.ProtoBytesOf(1, formattest.ProtoBytesOf(1, "oslo")+"\x10\x05") + formattest.ProtoBytesOf(2, formattest.ProtoBytesOf(1, "\xfb\x2e")+"\x18\x02") +
		formattest.ProtoBytesOf(3, formattest.ProtoBytesOf(1, "NOK")+"\x10\x03") + formattest.ProtoBytesOf(4, formattest.ProtoBytesOf(1, "\x08\x3c"))
	d := formattest.NewDecoder(t, options, "stock_levels total fee.units open.start_time n count")
	d.Check(formattest.Framed(1, "\x00"+order), `[{"oslo":5},-12.34,3,"1970-01-01T00:01:00.0000000Z",null,null]`, "")
	d.Check(formattest.Framed(1, "\x04\x00\x02"+"\x08\x09"), `[null,null,null,null,null,9]`, "")
}

func TestAvroAsTheRegistryHoldsIt(t *testing.T) {
	options := formattest.WithSchema(t, "avro", sr.TypeAvro, `["null", {"type":"record","name":"E","fields":[
		{"name":"s","type":"string","default":null}, {"name":"n","type":["null","int"],"default":"none"},
		{"name":"unsized","type":{"type":"bytes","logicalType":"decimal","scale":2}},
		{"name":"steep","type":{"type":"bytes","logicalType":"decimal","precision":2,"scale":5}},
		{"name":"narrow","type":{"type":"fixed","name":"F","size":1,"logicalType":"decimal","precision":20}},
		{"name":"round","type":{"type":"bytes","logicalType":"decimal","precision":5,"scale":-2,
			"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"-2"}}}]}]`)
	d := formattest.NewDecoder(t, options, "*")
	d.Check(formattest.Framed(1, "\x02"+formattest.AvroBytesOf("a")+"\x02\x06"+formattest.AvroBytesOf("hi")+formattest.AvroBytesOf("ho")+"x"+formattest.AvroBytesOf("\x07")),
		`[{"s":"a","n":3,"unsized":"aGk=","steep":"aG8=","narrow":"eA==","round":700}]`, "")
	d.Check(formattest.Framed(1, "\x00"), "", "must be a record")
	formattest.NewDecoder(t, formattest.WithSchema(t, "avro", sr.TypeAvro, `"string"`), "a").Check(formattest.Framed(1, "\x00"), "", "must be a record")
}

func expectStop(t *testing.T, options format.Options, cause string) {
	t.Helper()
	events := &record.Events{Messages: []record.Message{{Payload: []byte(formattest.Framed(1, "\x00"))}}}
	if err := formattest.Must(formats.New(options, nil))().Decode(t.Context(), events); !retry.IsPermanent(err) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want a stop for %q", err, cause)
	}
}

func TestASchemaThatDoesNotCompileStopsDecoding(t *testing.T) {
	expectStop(t, formattest.WithSchema(t, "avro", sr.TypeAvro, formattest.AvroRecordOf("E", "a", `"Lost"`)), "schema id 1 of the registry cannot be used")
	expectStop(t, formattest.WithSchema(t, "protobuf", sr.TypeProtobuf, `syntax = "proto3"; import "lost.proto";`), "lost.proto")

	server, options := formattest.NewFakeRegistry(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		byID := strings.HasSuffix(r.URL.Path, "/ids/1")
		if byID {
			fmt.Fprint(w, `{"schema":"\"Lost\"","references":[{"name":"Lost","subject":"lost","version":1}]}`)
		}
		return byID
	})
	expectStop(t, options, "its references cannot be had")
}

func TestAnAnswerThatIsNoSchemaStopsDecoding(t *testing.T) {
	for _, body := range []string{"<html>Sign in</html>", "", "{}", "[]"} {
		server, options := formattest.NewFakeRegistry(t)
		server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			fmt.Fprint(w, body)
			return true
		})
		expectStop(t, options, "check its url")
	}
}
