package debezium_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
)

func TestDebeziumWithItsSchemaAttached(t *testing.T) {
	options := format.Options{Name: "debezium"}
	for _, c := range [][3]string{
		{"cost", `"+y4="`, "-1.234"},
		{"cost", "2.5", "2.5"},
		{"cost", "null", "null"},
		{"big", `{"scale":0,"value":"AQAAAAAAAAAA"}`, `"18446744073709551616"`},
		{"day", "-1", `"1969-12-31T00:00:00.0000000Z"`},
		{"ms", "1500", `"1970-01-01T00:00:01.5000000Z"`},
		{"us", "1500", `"1970-01-01T00:00:00.0015000Z"`},
		{"us", "9223372036825200000", "9223372036825200000"},
		{"ns", "1500", `"1970-01-01T00:00:00.0000015Z"`},
		{"zoned", `"2026-05-06T09:00:00+02:00"`, `"2026-05-06T07:00:00.0000000Z"`},
		{"zoned", `"infinity"`, `"infinity"`},
		{"iso", `"2026-05-06Z"`, `"2026-05-06T00:00:00.0000000Z"`},
		{"clock", "61000000", "61000000"},
		{"days", "[1,null]", `["1970-01-02T00:00:00.0000000Z",null]`},
	} {
		name, want := c[0], c[2]
		event := formattest.WithAttachedSchema(fmt.Sprintf(`{"op":"u","before":{%q:%s},"after":{%[1]q:%[2]s}}`, name, c[1]))
		formattest.NewDecoder(t, options, strings.ToUpper(name)+" _before."+name).Check(event, "["+want+","+want+"]", "")
		formattest.NewDecoder(t, options, name).Check(event+" "+event, "["+want+"]["+want+"]", "")
		formattest.NewDecoder(t, options, name).Check(event[:len(event)-1]+`,"more":{}}`, "["+want+"]", "")
		formattest.NewDecoder(t, options, "* "+name).Check(event,
			fmt.Sprintf(`[{%q:%s,"_op":"update","_before":{%[1]q:%[2]s},"_source":null,"_ts":null},%[2]s]`, name, want), "")
		if got := formattest.ReadInPieces(t, options, name, event, 300); got != "["+want+"]" {
			t.Errorf("%s in a file: %s", name, got)
		}
	}
	bad := formattest.WithAttachedSchema(`{"op":"c","after":{"cost":"?","clock":1}}`)
	formattest.NewDecoder(t, options, "cost").Check(bad, "", "not Base64")
	formattest.NewDecoder(t, options, "clock").Check(bad, "[1]", "")
}

func TestDebeziumThroughARegistry(t *testing.T) {
	const paths, want = "cost big day _before.big", `[-1.234,0.7,"1970-01-03T00:00:00.0000000Z",null]`
	row := formattest.AvroRecordOf("Value",
		"cost", `{"type":"bytes","logicalType":"decimal","precision":9,"scale":3,"connect.name":"org.apache.kafka.connect.data.Decimal"}`,
		"unread", formattest.AvroRecordOf("io.debezium.data.VariableScaleDecimal", "scale", `"int"`, "value", `"bytes"`),
		"big", `["null","io.debezium.data.VariableScaleDecimal"]`,
		"day", `{"type":"int","connect.version":1,"connect.name":"io.debezium.time.Date"}`)
	options := formattest.WithSchema(t, "debezium", sr.TypeAvro, formattest.AvroRecordOf("Envelope", "before", `["null",`+row+`]`, "after", `["null","Value"]`, "op", `"string"`))
	formattest.NewDecoder(t, options, paths).Check(formattest.Framed(1, "\x00\x02"+formattest.AvroBytesOf("\xfb\x2e")+"\x00\x00"+"\x02\x02"+formattest.AvroBytesOf("\x07")+"\x04"+formattest.AvroBytesOf("c")), want, "")

	options = formattest.WithSchema(t, "debezium", sr.TypeJSON, `{"type":"object","properties":{"after":{"oneOf":[{"type":"null"},{"type":"object","properties":{
		"cost":{"type":"string","title":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"3"}},
		"big":{"type":"object","title":"io.debezium.data.VariableScaleDecimal"},
		"day":{"oneOf":[{"type":"null"},{"type":"integer","title":"io.debezium.time.Date"}]}}}]}}}`)
	d := formattest.NewDecoder(t, options, paths)
	d.Check(formattest.Framed(1, `{"op":"c","after":{"cost":"+y4=","big":{"scale":1,"value":"Bw=="},"day":2}}`), want, "")
	d.Check(formattest.Framed(1, `{"op":"c","after":{"cost":"?"}}`), "", "not Base64")

	options = formattest.WithSchema(t, "debezium", sr.TypeProtobuf, `syntax = "proto3";
		import "confluent/type/decimal.proto"; import "google/type/date.proto"; import "google/type/timeofday.proto";
		message Envelope { Value before = 1; Value after = 2; string op = 3;
			message Value { confluent.type.Decimal cost = 1; VariableScaleDecimal big = 2; google.type.Date day = 3; google.type.TimeOfDay clock = 4;
				message VariableScaleDecimal { int32 scale = 1; bytes value = 2; } } }`)
	after := formattest.ProtoBytesOf(1, formattest.ProtoBytesOf(1, "\xfb\x2e")+"\x18\x03") + formattest.ProtoBytesOf(2, "\x08\x01"+formattest.ProtoBytesOf(2, "\x07")) +
		formattest.ProtoBytesOf(3, "\x08\xb2\x0f\x10\x01\x18\x03") + formattest.ProtoBytesOf(4, "\x10\x01\x18\x02")
	event := formattest.Framed(1, "\x00"+formattest.ProtoBytesOf(2, after)+formattest.ProtoBytesOf(3, "c"))
	formattest.NewDecoder(t, options, paths).Check(event, want, "")
	formattest.NewDecoder(t, options, "clock").Check(event, "[62000]", "")
}

func TestDebeziumFromMongoDB(t *testing.T) {
	const document = `{"_id": {"$oid": "65a1"}, "n": {"$numberLong": "9007199254740993"}, "at": {"$date": 1000},` +
		`"lines": [{"cost": {"$numberDecimal": "1.250E+1"}}], "ship": {"city": "Bergen"}}`
	const paths, want = "_id n at lines ship.city _before.n _op", `["65a1",9007199254740993,"1970-01-01T00:00:01.0000000Z",[{"cost":12.5}],"Bergen",1,"update"]`
	options, event := format.Options{Name: "debezium"}, fmt.Sprintf(`{"op":"u","before":"{\"n\":1}","after":%q}`, document)
	d := formattest.NewDecoder(t, options, paths)
	d.Check(event+`{"schema":null,"payload":`+event+"}", want+want, "")
	d.Check(`{"op":"d","before":"{\"n\":2}"}{"op":"d"}`, `[null,2,null,null,null,2,"delete"][null,null,null,null,null,null,"delete"]`, "")
	if got := formattest.ReadInPieces(t, options, paths, event+"\n"+event, 40); got != want+want {
		t.Error(got)
	}
	formattest.NewDecoder(t, options, "*").Check(`{"op":"r","after":"{\"a\":1}"}`, `[{"a":1,"_op":"read","_before":null,"_source":null,"_ts":null}]`, "")

	options = formattest.WithSchema(t, "debezium", sr.TypeAvro, formattest.AvroRecordOf("Envelope", "after", `["null","string"]`, "op", `"string"`))
	formattest.NewDecoder(t, options, "ship.city").Check(formattest.Framed(1, "\x02"+formattest.AvroBytesOf(document)+formattest.AvroBytesOf("c")), `["Bergen"]`, "")
}

func TestAnImageThatIsNoRecordIsRefused(t *testing.T) {
	for _, paths := range []string{"a", "*", "_op", ""} {
		d := formattest.NewDecoder(t, format.Options{Name: "debezium"}, paths)
		for _, image := range []string{"7", "[{}]", `"text"`, `"[1]"`, "true"} {
			d.Check(`{"op":"c","after":`+image+"}", "", "neither a record nor a MongoDB document")
			d.Check(`{"op":"d","before":`+image+"}", "", "before is of type")
		}
		d.Check(`{"op":"u","after":null,"updateDescription":{}}`, "", "capture.mode")
	}
	d := formattest.NewDecoder(t, format.Options{Name: "debezium"}, "a")
	d.Check(`{"op":"c","after":{"a":null}}`, "[null]", "")
	d.Check(`{"op":"c","after":{"unread":"`+"\xc3"+`"}}`, "[null]", "")
}
