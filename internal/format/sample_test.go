package format

import (
	"strings"
	"testing"

	"tidemark/internal/fields"
)

func TestAFieldThatNoMessageHasIsNamedUntilOneDoes(t *testing.T) {
	avroSchema := schemaFile(t, "a.avsc", `{"type":"record","name":"A","fields":[{"name":"color","type":"long"}]}`)
	protoSchema := schemaFile(t, "a.proto", `syntax="proto3"; message A { int64 color=1; }`)
	for _, c := range []struct {
		options      Options
		without, has string
	}{
		{Options{}, `{"color":1}`, `{"Colour":null}`},
		{Options{Compression: "gzip"}, compressed(compressors[0].open, `{"color":1}`), compressed(compressors[0].open, `{"colour":1}`)},
		{Options{Name: "csv"}, "color\nred", "colour\nred"},
		{Options{Name: "debezium"}, `{"op":"c","after":{"color":1}}`, `{"op":"c","after":{"colour":1}}`},
		{Options{Name: "avro", SchemaFile: avroSchema}, "\x02", ""},
		{Options{Name: "protobuf", SchemaFile: protoSchema}, "\x08\x01", ""},
	} {
		watch := fields.NewWatch("e", pathsOf("colour"))
		c.options.Watch = watch
		d := newTestDecoder(t, c.options, "colour")
		d.check(c.without, "[null]", "")
		if got := strings.Join(watch.Notices("none has"), "\n"); !strings.HasSuffix(got, `the nearest field seen is "color"`) {
			t.Errorf("%q gave the notice %q", c.without, got)
		}
		if c.has != "" {
			if must(d.rows(t, c.has)); watch.Looking() || watch.Notices("none has") != nil {
				t.Errorf("%q did not end the notice", c.has)
			}
		}
	}
}
