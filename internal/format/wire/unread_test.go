package wire_test

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/format/formattest"
	"tidemark/internal/format/wire"
)

func TestUnreadAvroValuesCostNoEvent(t *testing.T) {
	options := formattest.BareAvro(t, "n", `"long"`, "tags", `{"type":"map","values":"string"}`, "nulls", `{"type":"array","items":"null"}`,
		"at", `{"type":"long","logicalType":"timestamp-millis"}`)
	datum := formattest.AvroLongOf(4) + formattest.AvroLongOf(3) + formattest.AvroBytesOf("good") + formattest.AvroBytesOf("x") + formattest.AvroBytesOf("bad") + formattest.AvroBytesOf("\xc3") +
		formattest.AvroBytesOf("\xfe") + formattest.AvroBytesOf("y") + "\x00" + formattest.AvroLongOf(1<<40) + "\x00" + formattest.AvroLongOf(1<<60)
	formattest.NewDecoder(t, options, "n tags.good nulls.x at.x").Check(datum, `[4,"x",null,null]`, "")
	for path, cause := range map[string]string{"tags.bad": "UTF-8", "tags": "UTF-8", "at": "years 1 to 9999", "nulls": "more values than bytes"} {
		formattest.NewDecoder(t, options, path).Check(datum, "", cause)
	}
}

func TestABadValueSparesTheRestOfItsAvroBlock(t *testing.T) {
	file := formattest.ContainerOf(formattest.AvroRecordOf("E", "s", `"string"`), 3, formattest.AvroBytesOf("a"), formattest.AvroBytesOf("\xc3"), formattest.AvroBytesOf("c"))
	if got := formattest.ReadInPieces(t, format.Options{Name: "avro"}, "s", file, 9); got != `["a"]!["c"]` {
		t.Error(got)
	}
}

func TestUnreadProtobufValuesCostNoEvent(t *testing.T) {
	const badWord, badTag, goodTag = "\x82\x01\x01\xc3", "\x5a\x05\x08\x01\x12\x01\xc3", "\x5a\x05\x08\x02\x12\x01b"
	const badInList = "\x6a\x02\x08\x01"
	options := formattest.ProtoOptions(t, "")
	formattest.NewDecoder(t, options, "n thing.n tags.2 all.n").Check("\x10\x07"+badWord+badTag+goodTag+badInList, `[7,null,"b",null]`, "")
	formattest.NewDecoder(t, options, "word").Check(badWord, "", "UTF-8")
	formattest.NewDecoder(t, options, "tags.1").Check(badTag, "", "UTF-8")
}

func TestSchemaFieldsThatDifferOnlyInCase(t *testing.T) {
	inProtobuf := format.Options{Name: "protobuf", SchemaFile: formattest.SchemaFile(t, "c.proto",
		`syntax = "proto3"; message M { int32 id = 1; int32 ID = 2; int32 n = 3; }`)}
	for payload, options := range map[string]format.Options{
		"\x02\x04\x06": formattest.BareAvro(t, "id", `"int"`, "ID", `"int"`, "n", `"int"`), "\x08\x01\x10\x02\x18\x03": inProtobuf,
	} {
		for paths, want := range map[string]string{"n": "[3]", "id": "[1]", "ID": "[2]", "Id": "[1]", "* ID": `[{"id":1,"ID":2,"n":3},2]`} {
			formattest.NewDecoder(t, options, paths).Check(payload, want, "")
		}
		options.Respelled = []string{"id"}
		if _, err := formats.New(options, formattest.PathsOf("id")); err == nil || !strings.Contains(err.Error(), "differ only in case") {
			t.Error(err)
		}
	}
}

func TestValuesThatTakeNoBytesAreBounded(t *testing.T) {
	nulls := formattest.NewDecoder(t, formattest.BareAvro(t, "a", `{"type":"array","items":"null"}`), "a")
	nulls.Check(formattest.AvroLongOf(2)+"\x00", "[[null,null]]", "")
	nulls.Check(formattest.AvroLongOf(50_000)+"\x00", "", "more values than bytes")

	events := formattest.NewDecoder(t, format.Options{Name: "avro"}, "")
	if _, err := events.Rows(t, formattest.ContainerOf(formattest.AvroRecordOf("E"), 5_000_000)); err == nil || events.Events.Messages[0].Events > wire.FreeValues {
		t.Errorf("%d events, %v", events.Events.Messages[0].Events, err)
	}

	var wide strings.Builder
	for i := range 500 {
		fmt.Fprintf(&wide, "int32 f%d = %d;", i, i+1)
	}
	options := format.Options{Name: "protobuf", MessageType: "M", SchemaFile: formattest.SchemaFile(t, "w.proto",
		`syntax = "proto3"; message M { repeated Wide all = 1; int32 n = 2; } message Wide {`+wide.String()+`}`)}
	payload := strings.Repeat("\x0a\x00", 1000) + "\x10\x01"
	formattest.NewDecoder(t, options, "all").Check(payload, "", "more values than bytes")
	formattest.NewDecoder(t, options, "n").Check(payload, "[1]", "")
}
