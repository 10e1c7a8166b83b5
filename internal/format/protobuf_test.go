package format

import (
	"encoding/binary"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
)

const everyProtoType = `syntax = "proto3"; package test;
import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
message Other {}
message Event {
	enum Color { RED = 0; GREEN = 1; }
	string s = 1; int32 n = 2; sint64 z = 3; uint64 u = 4; double d = 5; float f = 6; bool flag = 7; bytes raw = 8;
	Color color = 9; repeated sfixed32 list = 10; map<int32, string> tags = 11; Event next = 12; repeated Event all = 13;
	google.protobuf.Timestamp at = 14; google.protobuf.Int64Value boxed = 15; optional int64 maybe = 1000;
	oneof choice { string word = 16; Event thing = 17; }
}`

func protoOptions(t testing.TB, prefix string) Options {
	return Options{Name: "protobuf", SchemaFile: schemaFile(t, "e.proto", everyProtoType), MessageType: "test.Event", Prefix: prefix}
}

// protoOf has the Protobuf library encode an event that is given as JSON.
func protoOf(t testing.TB, options Options, event string) string {
	t.Helper()
	message := dynamicpb.NewMessage(must(readMessageType(options.SchemaFile, options.MessageType)))
	if err := protojson.Unmarshal([]byte(event), message); err != nil {
		t.Fatal(err)
	}
	return string(must(proto.MarshalOptions{Deterministic: true}.Marshal(message)))
}

const fullProtoEvent = `{"s":"é","n":-1,"z":-2,"u":3,"d":0.5,"f":1.5,"flag":true,"raw":"aGk=","color":"GREEN","list":[-1,2],
	"tags":{"7":"x"},"next":{"n":4},"all":[{"s":"a"},{}],"at":"2026-01-02T03:04:05.000000600Z","boxed":0,"maybe":0,"word":"w"}`

func TestProtobufTypes(t *testing.T) {
	options := protoOptions(t, "")
	d := newTestDecoder(t, options, "S n z u d f flag raw color list tags next.n next.s at boxed maybe word")
	d.check(protoOf(t, options, fullProtoEvent),
		`["é",-1,-2,3,0.5,1.5,true,"aGk=","GREEN",[-1,2],{"7":"x"},4,"","2026-01-02T03:04:05.0000006Z",0,0,"w"]`, "")
	d.check("", `["",0,0,0,0.0,0.0,false,"","RED",[],{},null,null,null,null,null,null]`, "")
	d.check("\x08\x01", "", "the field s is not encoded as a string")
	d.check("\x0a\x05ab", "", "ends inside a value")
	d.check("\x00\x00\x00\x00\x01", "", "invalid field tag")
}

func TestProtobufMergesRepeatedParts(t *testing.T) {
	options := protoOptions(t, "")
	var payload strings.Builder
	for _, part := range []string{
		`{"list":[1],"next":{"n":1},"thing":{"n":1}}`, `{"word":"w"}`, `{"list":[2],"next":{"z":2},"thing":{"z":2}}`,
	} {
		payload.WriteString(protoOf(t, options, part))
	}
	d := newTestDecoder(t, options, "list next.n next.z thing.n thing.z")
	d.check(payload.String(), `[[1,2],1,2,0,2]`, "")
	d.check(payload.String()+protoOf(t, options, `{"word":"w"}`), `[[1,2],1,2,null,null]`, "")
}

func TestProtobufLengthPrefixes(t *testing.T) {
	const event = "\x10\x07"
	for prefix, size := range map[string][]byte{
		"base128": {2}, "fixed32": binary.LittleEndian.AppendUint32(nil, 2), "fixed32-big-endian": binary.BigEndian.AppendUint32(nil, 2),
	} {
		two := strings.Repeat(string(size)+event, 2)
		newTestDecoder(t, protoOptions(t, prefix), "n").check(two+string(size), "[7][7]", "length_prefix")
		if got := readInPieces(t, protoOptions(t, prefix), "n", two, 1); got != "[7][7]" {
			t.Error(prefix, got)
		}
	}
}

func TestProtobufRefusals(t *testing.T) {
	options := protoOptions(t, "")
	var nested []byte
	for range MaxDepth {
		nested = protowire.AppendBytes([]byte{12<<3 | 2}, nested)
	}
	newTestDecoder(t, options, "*").check(string(nested), "", "deeper than the limit")
	options.MessageType = ""
	if _, err := New(options, nil); err == nil || !strings.Contains(err.Error(), "one of: test.Other, test.Event") {
		t.Error(err)
	}
}

func FuzzProtobuf(f *testing.F) {
	options := protoOptions(f, "")
	f.Add(protoOf(f, options, fullProtoEvent))
	const paths = "s list next.n thing.next.z tags.7"
	some, all := newTestDecoder(f, options, paths), newTestDecoder(f, options, "* "+paths)
	f.Fuzz(func(t *testing.T, payload string) { checkSomeAgreesWithAll(t, some, all, payload) })
}
