package inflate

import (
	"bytes"
	standard "compress/flate"
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/flate"
)

// streams gives contents of several kinds and sizes, as two libraries compress them at each level.
func streams(t testing.TB, each func(contents, compressed []byte)) {
	r := rand.New(rand.NewPCG(1, 2))
	for level := -2; level <= 9; level++ {
		var compressed bytes.Buffer
		ours, err := flate.NewWriter(&compressed, level)
		theirs, standardErr := standard.NewWriter(&compressed, level)
		if err != nil || standardErr != nil {
			t.Fatal(err, standardErr)
		}
		for round := range 12 {
			contents := bytes.Repeat([]byte("ab"), round%3*200)
			for range round {
				contents = fmt.Appendf(contents, `{"id":"device-%d","note":"%c","reading":%v}`, r.IntN(1000), r.IntN(500), r.Float64())
			}
			for _, w := range []interface {
				io.WriteCloser
				Reset(io.Writer)
			}{ours, theirs} {
				compressed.Reset()
				w.Reset(&compressed)
				if _, err := w.Write(contents); err != nil || w.Close() != nil {
					t.Fatal(err)
				}
				each(contents, bytes.Clone(compressed.Bytes()))
			}
		}
	}
}

func TestUsualStreamsAreNotDeclined(t *testing.T) {
	var d Decoder
	streams(t, func(contents, compressed []byte) {
		if got, ok := d.Expand(compressed); !ok || !bytes.Equal(got, contents) {
			t.Fatalf("%x gave %q, %t; want %q", compressed, got, ok, contents)
		}
	})
}

func agreesWithTheLibrary(t *testing.T, d *Decoder, compressed []byte) {
	if got, ok := d.Expand(compressed); ok {
		if want, err := io.ReadAll(flate.NewReader(bytes.NewReader(compressed))); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%x gave %q; want %q, %v", compressed, got, want, err)
		}
	}
}

func TestDamagedStreams(t *testing.T) {
	var d Decoder
	r := rand.New(rand.NewPCG(3, 4))
	streams(t, func(_, compressed []byte) {
		for range 40 {
			damaged := bytes.Clone(compressed)
			damaged[r.IntN(1+r.IntN(len(damaged)))] ^= 1 << r.IntN(8)
			agreesWithTheLibrary(t, &d, damaged)
			agreesWithTheLibrary(t, &d, compressed[:r.IntN(len(compressed))])
		}
	})
}

func FuzzExpand(f *testing.F) {
	streams(f, func(contents, compressed []byte) {
		if len(contents) < 300 {
			f.Add(compressed)
		}
	})
	var d Decoder
	f.Fuzz(func(t *testing.T, compressed []byte) { agreesWithTheLibrary(t, &d, compressed) })
}
