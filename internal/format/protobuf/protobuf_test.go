package protobuf_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/format/formattest"
)

const fullProtoEvent = `{"s":"é","n":-1,"z":-2,"u":3,"d":0.5,"f":1.5,"flag":true,"raw":"aGk=","color":"GREEN","list":[-1,2],
	"tags":{"7":"x"},"next":{"n":4},"all":[{"s":"a"},{}],"at":"2026-01-02T03:04:05.000000600Z","boxed":0,"maybe":0,"word":"w"}`

func TestProtobufTypes(t *testing.T) {
	options := formattest.ProtoOptions(t, "")
	d := formattest.NewDecoder(t, options, "S n z u d f flag raw color list tags next.n next.s at boxed maybe word")
	d.Check(formattest.ProtoOf(t, options, fullProtoEvent),
		`["é",-1,-2,3,0.5,1.5,true,"aGk=","GREEN",[-1,2],{"7":"x"},4,"","2026-01-02T03:04:05.0000006Z",0,0,"w"]`, "")
	d.Check("", `["",0,0,0,0.0,0.0,false,"","RED",[],{},null,null,null,null,null,null]`, "")
	d.Check("\x08\x01", "", "the field s is not encoded as a string")
	d.Check("\x0a\x05ab", "", "ends inside a value")
	d.Check("\x00\x00\x00\x00\x01", "", "invalid field tag")
}

func TestProtobufMergesRepeatedParts(t *testing.T) {
	options := formattest.ProtoOptions(t, "")
	var payload strings.Builder
	for _, part := range []string{
		`{"list":[1],"next":{"n":1},"thing":{"n":1}}`, `{"word":"w"}`, `{"list":[2],"next":{"z":2},"thing":{"z":2}}`,
	} {
		payload.WriteString(formattest.ProtoOf(t, options, part))
	}
	d := formattest.NewDecoder(t, options, "list next.n next.z thing.n thing.z")
	d.Check(payload.String(), `[[1,2],1,2,0,2]`, "")
	d.Check(payload.String()+formattest.ProtoOf(t, options, `{"word":"w"}`), `[[1,2],1,2,null,null]`, "")
}

func TestProtobufLengthPrefixes(t *testing.T) {
	const event = "\x10\x07"
	for prefix, size := range map[string][]byte{
		"base128": {2}, "fixed32": binary.LittleEndian.AppendUint32(nil, 2), "fixed32-big-endian": binary.BigEndian.AppendUint32(nil, 2),
	} {
		two := strings.Repeat(string(size)+event, 2)
		formattest.NewDecoder(t, formattest.ProtoOptions(t, prefix), "n").Check(two+string(size), "[7][7]", "length_prefix")
		if got := formattest.ReadInPieces(t, formattest.ProtoOptions(t, prefix), "n", two, 1); got != "[7][7]" {
			t.Error(prefix, got)
		}
	}
}

func TestProtobufRefusals(t *testing.T) {
	options := formattest.ProtoOptions(t, "")
	var nested []byte
	for range format.MaxDepth {
		nested = protowire.AppendBytes([]byte{12<<3 | 2}, nested)
	}
	formattest.NewDecoder(t, options, "*").Check(string(nested), "", "deeper than the limit")
	options.MessageType = ""
	if _, err := formats.New(options, nil); err == nil || !strings.Contains(err.Error(), "one of: test.Other, test.Event") {
		t.Error(err)
	}
}

func FuzzProtobuf(f *testing.F) {
	options := formattest.ProtoOptions(f, "")
	f.Add(formattest.ProtoOf(f, options, fullProtoEvent))
	const paths = "s list next.n thing.next.z tags.7"
	some, all := formattest.NewDecoder(f, options, paths), formattest.NewDecoder(f, options, "* "+paths)
	f.Fuzz(func(t *testing.T, payload string) { formattest.CheckSomeAgreesWithAll(t, some, all, payload) })
}
