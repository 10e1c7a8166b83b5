package formattest

import (
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"tidemark/internal/format"
	"tidemark/internal/format/protobuf"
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

// ProtoOptions gives the options for messages with a field of each type.
func ProtoOptions(t testing.TB, prefix string) format.Options {
	return format.Options{Name: "protobuf", SchemaFile: SchemaFile(t, "e.proto", everyProtoType), MessageType: "test.Event", Prefix: prefix}
}

// ProtoOf has the Protobuf library encode an event that is given as JSON.
func ProtoOf(t testing.TB, options format.Options, event string) string {
	t.Helper()
	message := dynamicpb.NewMessage(Must(protobuf.ReadMessageType(options.SchemaFile, options.MessageType)))
	if err := protojson.Unmarshal([]byte(event), message); err != nil {
		t.Fatal(err)
	}
	return string(Must(proto.MarshalOptions{Deterministic: true}.Marshal(message)))
}
