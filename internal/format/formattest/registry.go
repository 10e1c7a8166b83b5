package formattest

import (
	"encoding/binary"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

	"tidemark/internal/format"
)

// WithSchema gives options for a registry that holds a schema under id 1.
func WithSchema(t *testing.T, name string, kind sr.SchemaType, text string) format.Options {
	server, options := NewFakeRegistry(t)
	server.SeedSchema("e", 1, 1, sr.Schema{Type: kind, Schema: text})
	options.Name = name
	return options
}

// ProtoBytesOf encodes a length-delimited field.
func ProtoBytesOf(number protowire.Number, contents string) string {
	return string(protowire.AppendString(protowire.AppendTag(nil, number, protowire.BytesType), contents))
}

// Framed puts a schema registry's framing before a body.
func Framed(id uint32, body string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + body
}

// NewFakeRegistry starts a schema registry, and gives the options that use it.
func NewFakeRegistry(t *testing.T, options ...srfake.Option) (*srfake.Registry, format.Options) {
	server := srfake.New(options...)
	t.Cleanup(server.Close)
	server.SeedSchema("json", 1, 9, sr.Schema{Type: sr.TypeJSON, Schema: "{}"})
	return server, format.Options{Name: "avro", Registry: &format.Registry{URL: server.URL()}}
}
