package format

import (
	"fmt"
	"strings"
	"testing"
)

// containerOf frames datums as one block of an Avro container.
func containerOf(schema string, count int64, datums ...string) string {
	sync := strings.Repeat("s", avroSyncBytes)
	return avroMagic + avroLongOf(1) + avroBytesOf("avro.schema") + avroBytesOf(schema) + "\x00" + sync +
		avroLongOf(count) + avroBytesOf(strings.Join(datums, "")) + sync
}

func TestUnreadAvroValuesCostNoEvent(t *testing.T) {
	options := bareAvro(t, "n", `"long"`, "tags", `{"type":"map","values":"string"}`, "nulls", `{"type":"array","items":"null"}`,
		"at", `{"type":"long","logicalType":"timestamp-millis"}`)
	datum := avroLongOf(4) + avroLongOf(3) + avroBytesOf("good") + avroBytesOf("x") + avroBytesOf("bad") + avroBytesOf("\xc3") +
		avroBytesOf("\xfe") + avroBytesOf("y") + "\x00" + avroLongOf(1<<40) + "\x00" + avroLongOf(1<<60)
	newTestDecoder(t, options, "n tags.good nulls.x at.x").check(datum, `[4,"x",null,null]`, "")
	for path, cause := range map[string]string{"tags.bad": "UTF-8", "tags": "UTF-8", "at": "years 1 to 9999", "nulls": "more values than bytes"} {
		newTestDecoder(t, options, path).check(datum, "", cause)
	}
}

func TestABadValueSparesTheRestOfItsAvroBlock(t *testing.T) {
	file := containerOf(avroRecordOf("E", "s", `"string"`), 3, avroBytesOf("a"), avroBytesOf("\xc3"), avroBytesOf("c"))
	if got := readInPieces(t, Options{Name: "avro"}, "s", file, 9); got != `["a"]!["c"]` {
		t.Error(got)
	}
}

func TestUnreadProtobufValuesCostNoEvent(t *testing.T) {
	const badWord, badTag, goodTag = "\x82\x01\x01\xc3", "\x5a\x05\x08\x01\x12\x01\xc3", "\x5a\x05\x08\x02\x12\x01b"
	const badInList = "\x6a\x02\x08\x01"
	options := protoOptions(t, "")
	newTestDecoder(t, options, "n thing.n tags.2 all.n").check("\x10\x07"+badWord+badTag+goodTag+badInList, `[7,null,"b",null]`, "")
	newTestDecoder(t, options, "word").check(badWord, "", "UTF-8")
	newTestDecoder(t, options, "tags.1").check(badTag, "", "UTF-8")
}

func TestSchemaFieldsThatDifferOnlyInCase(t *testing.T) {
	inProtobuf := Options{Name: "protobuf", SchemaFile: schemaFile(t, "c.proto",
		`syntax = "proto3"; message M { int32 id = 1; int32 ID = 2; int32 n = 3; }`)}
	for payload, options := range map[string]Options{
		"\x02\x04\x06": bareAvro(t, "id", `"int"`, "ID", `"int"`, "n", `"int"`), "\x08\x01\x10\x02\x18\x03": inProtobuf,
	} {
		for paths, want := range map[string]string{"n": "[3]", "id": "[1]", "ID": "[2]", "Id": "[1]", "* ID": `[{"id":1,"ID":2,"n":3},2]`} {
			newTestDecoder(t, options, paths).check(payload, want, "")
		}
		options.Respelled = []string{"id"}
		if _, err := New(options, pathsOf("id")); err == nil || !strings.Contains(err.Error(), "differ only in case") {
			t.Error(err)
		}
	}
}

func TestValuesThatTakeNoBytesAreBounded(t *testing.T) {
	nulls := newTestDecoder(t, bareAvro(t, "a", `{"type":"array","items":"null"}`), "a")
	nulls.check(avroLongOf(2)+"\x00", "[[null,null]]", "")
	nulls.check(avroLongOf(50_000)+"\x00", "", "more values than bytes")

	events := newTestDecoder(t, Options{Name: "avro"}, "")
	if _, err := events.rows(t, containerOf(avroRecordOf("E"), 5_000_000)); err == nil || events.events.Messages[0].Events > freeValues {
		t.Errorf("%d events, %v", events.events.Messages[0].Events, err)
	}

	var wide strings.Builder
	for i := range 500 {
		fmt.Fprintf(&wide, "int32 f%d = %d;", i, i+1)
	}
	options := Options{Name: "protobuf", MessageType: "M", SchemaFile: schemaFile(t, "w.proto",
		`syntax = "proto3"; message M { repeated Wide all = 1; int32 n = 2; } message Wide {`+wide.String()+`}`)}
	payload := strings.Repeat("\x0a\x00", 1000) + "\x10\x01"
	newTestDecoder(t, options, "all").check(payload, "", "more values than bytes")
	newTestDecoder(t, options, "n").check(payload, "[1]", "")
}
