package formattest

import (
	"bytes"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// Must gives the result of a call that cannot fail.
func Must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

// SchemaFile writes a schema to a temporary file, and gives its path.
func SchemaFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// EveryAvroType is a schema with a field of each type.
const EveryAvroType = `{"type":"record","name":"Event","namespace":"test","fields":[
	{"name":"flag","type":"boolean"}, {"name":"n","type":"int"}, {"name":"f","type":"float"}, {"name":"d","type":"double"},
	{"name":"raw","type":"bytes"}, {"name":"pair","type":{"type":"fixed","name":"Pair","size":2}},
	{"name":"color","type":{"type":"enum","name":"Color","symbols":["red","green"]}},
	{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
	{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}},
	{"name":"list","type":{"type":"array","items":"Color"}}, {"name":"tags","type":{"type":"map","values":"long"}},
	{"name":"next","type":["null","Event"]}, {"name":"s","type":"string"}]}`

// AvroEvent is an event of EveryAvroType.
func AvroEvent(s string, price *big.Rat, next any) map[string]any {
	return map[string]any{
		"flag": true, "n": -7, "f": float32(1.5), "d": math.NaN(), "raw": []byte("hi"), "pair": []byte{1, 2}, "color": "green",
		"at": time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC), "price": price,
		"list": []any{"red"}, "tags": map[string]any{"k": 9}, "next": next, "s": s,
	}
}

// AvroContainerOf writes a container of so many events.
func AvroContainerOf(t testing.TB, count int, options ...ocf.WriterOpt) string {
	t.Helper()
	var file bytes.Buffer
	w := Must(ocf.NewWriter(&file, avro.MustParse(EveryAvroType), append(options, ocf.WithBlockCount(2))...))
	for i := range count {
		if err := w.Encode(AvroEvent(string(rune('a'+i)), new(big.Rat), nil)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

// CheckSomeAgreesWithAll compares a decoder of some paths with one of the whole event and the same paths.
func CheckSomeAgreesWithAll(t *testing.T, some, all *Decoder, payload string) {
	_, someErr := some.Rows(t, payload)
	if _, err := all.Rows(t, payload); err != nil {
		return
	}
	if someErr != nil || some.Events.Messages[0].Events != all.Events.Messages[0].Events {
		t.Fatalf("%d events and %v, but the whole events can be read", some.Events.Messages[0].Events, someErr)
	}
	for i, got := range some.Events.Values {
		if want := all.Events.Values[i+i/some.Events.Width+1]; got.String() != want.String() {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
