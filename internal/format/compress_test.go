package format_test

import (
	"strings"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func TestCompressedMessages(t *testing.T) {
	for _, c := range formattest.Compressors {
		d := formattest.NewDecoder(t, format.Options{Compression: c.Name}, "a")
		first, second := formattest.Compressed(c.Open, `{"a":["x"]}`), formattest.Compressed(c.Open, `{"a":["y"]}`)
		d.Check(first[:len(first)-3], "", "cannot be read as "+c.Name)
		events := record.Events{Width: 1, Messages: []record.Message{{Payload: []byte(first)}, {Tombstone: true}, {Payload: []byte(second)}}}
		if err := d.Decode(t.Context(), &events); err != nil || value.Array(events.Values).String() != `[["x"],["y"]]` {
			t.Error(c.Name, events.Values, err)
		}
	}
	bomb := formattest.Compressed(formattest.Compressors[2].Open, strings.Repeat(" ", format.MaxMessageBytes+1))
	formattest.NewDecoder(t, format.Options{Compression: "deflate"}, "a").Check(bomb, "", "larger than the limit")
}

// FuzzCompressed checks that no message spoils the decoder for the next.
func FuzzCompressed(f *testing.F) {
	good := formattest.Compressed(formattest.Compressors[1].Open, `{"a":1}`)
	f.Add(good)
	d := formattest.NewDecoder(f, format.Options{Compression: "deflate"}, "a")
	f.Fuzz(func(t *testing.T, payload string) {
		_, _ = d.Rows(t, payload) // most are bad
		if got, err := d.Rows(t, good); got != "[1]" || err != nil {
			t.Fatal(got, err)
		}
	})
}
