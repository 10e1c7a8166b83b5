package format_test

import (
	"strings"
	"testing"

	"tidemark/internal/fields"
	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
)

func TestAFieldThatNoMessageHasIsNamedUntilOneDoes(t *testing.T) {
	avroSchema := formattest.SchemaFile(t, "a.avsc", `{"type":"record","name":"A","fields":[{"name":"color","type":"long"}]}`)
	protoSchema := formattest.SchemaFile(t, "a.proto", `syntax="proto3"; message A { int64 color=1; }`)
	for _, c := range []struct {
		options      format.Options
		without, has string
	}{
		{format.Options{}, `{"color":1}`, `{"Colour":null}`},
		{format.Options{Compression: "gzip"}, formattest.Compressed(formattest.Compressors[0].Open, `{"color":1}`), formattest.Compressed(formattest.Compressors[0].Open, `{"colour":1}`)},
		{format.Options{Name: "csv"}, "color\nred", "colour\nred"},
		{format.Options{Name: "debezium"}, `{"op":"c","after":{"color":1}}`, `{"op":"c","after":{"colour":1}}`},
		{format.Options{Name: "avro", SchemaFile: avroSchema}, "\x02", ""},
		{format.Options{Name: "protobuf", SchemaFile: protoSchema}, "\x08\x01", ""},
	} {
		watch := fields.NewWatch("e", formattest.PathsOf("colour"))
		c.options.Watch = watch
		d := formattest.NewDecoder(t, c.options, "colour")
		d.Check(c.without, "[null]", "")
		if got := strings.Join(watch.Notices("none has"), "\n"); !strings.HasSuffix(got, `the nearest field seen is "color"`) {
			t.Errorf("%q gave the notice %q", c.without, got)
		}
		if c.has != "" {
			if formattest.Must(d.Rows(t, c.has)); watch.Looking() || watch.Notices("none has") != nil {
				t.Errorf("%q did not end the notice", c.has)
			}
		}
	}
}
