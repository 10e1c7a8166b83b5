package format

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/value"
)

var compressors = []struct {
	name string
	open func(io.Writer) io.WriteCloser
}{
	{"gzip", func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }},
	{"deflate", func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }},
	{"deflate", func(w io.Writer) io.WriteCloser { return must(flate.NewWriter(w, 1)) }},
}

func compressed(open func(io.Writer) io.WriteCloser, text string) string {
	var out bytes.Buffer
	w := open(&out)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return out.String()
}

func TestCompressedMessages(t *testing.T) {
	for _, c := range compressors {
		d := newTestDecoder(t, Options{Compression: c.name}, "a")
		first, second := compressed(c.open, `{"a":["x"]}`), compressed(c.open, `{"a":["y"]}`)
		d.check(first[:len(first)-3], "", "cannot be read as "+c.name)
		events := record.Events{Width: 1, Messages: []record.Message{{Payload: []byte(first)}, {Tombstone: true}, {Payload: []byte(second)}}}
		if err := d.Decode(t.Context(), &events); err != nil || value.Array(events.Values).String() != `[["x"],["y"]]` {
			t.Error(c.name, events.Values, err)
		}
	}
	bomb := compressed(compressors[2].open, strings.Repeat(" ", MaxMessageBytes+1))
	newTestDecoder(t, Options{Compression: "deflate"}, "a").check(bomb, "", "larger than the limit")
}

// FuzzCompressed checks that no message spoils the decoder for the next.
func FuzzCompressed(f *testing.F) {
	good := compressed(compressors[1].open, `{"a":1}`)
	f.Add(good)
	d := newTestDecoder(f, Options{Compression: "deflate"}, "a")
	f.Fuzz(func(t *testing.T, payload string) {
		_, _ = d.rows(t, payload) // most are bad
		if got, err := d.rows(t, good); got != "[1]" || err != nil {
			t.Fatal(got, err)
		}
	})
}
