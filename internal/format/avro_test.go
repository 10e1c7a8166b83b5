package format

import (
	"bytes"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

func must[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func schemaFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

const everyAvroType = `{"type":"record","name":"Event","namespace":"test","fields":[
	{"name":"flag","type":"boolean"}, {"name":"n","type":"int"}, {"name":"f","type":"float"}, {"name":"d","type":"double"},
	{"name":"raw","type":"bytes"}, {"name":"pair","type":{"type":"fixed","name":"Pair","size":2}},
	{"name":"color","type":{"type":"enum","name":"Color","symbols":["red","green"]}},
	{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
	{"name":"price","type":{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}},
	{"name":"list","type":{"type":"array","items":"Color"}}, {"name":"tags","type":{"type":"map","values":"long"}},
	{"name":"next","type":["null","Event"]}, {"name":"s","type":"string"}]}`

func avroEvent(s string, price *big.Rat, next any) map[string]any {
	return map[string]any{
		"flag": true, "n": -7, "f": float32(1.5), "d": math.NaN(), "raw": []byte("hi"), "pair": []byte{1, 2}, "color": "green",
		"at": time.Date(2026, 1, 2, 3, 4, 5, 6000, time.UTC), "price": price,
		"list": []any{"red"}, "tags": map[string]any{"k": 9}, "next": next, "s": s,
	}
}

func avroDatum() string {
	inner := avroEvent("inner", new(big.Rat).SetFloat64(1e20), nil)
	return string(must(avro.MustParse(everyAvroType).Encode(avroEvent("é", big.NewRat(-1999, 100), inner))))
}

func avroContainerOf(t testing.TB, count int, options ...ocf.WriterOpt) string {
	t.Helper()
	var file bytes.Buffer
	w := must(ocf.NewWriter(&file, avro.MustParse(everyAvroType), append(options, ocf.WithBlockCount(2))...))
	for i := range count {
		if err := w.Encode(avroEvent(string(rune('a'+i)), new(big.Rat), nil)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestAvroDatums(t *testing.T) {
	options, datum := Options{Name: "avro", SchemaFile: schemaFile(t, "e.avsc", everyAvroType)}, avroDatum()
	newTestDecoder(t, options, "flag n f d raw pair color at price list tags").check(datum,
		`[true,-7,1.5,null,"aGk=","AQI=","green","2026-01-02T03:04:05.0000060Z",-19.99,["red"],{"k":9}]`, "")
	newTestDecoder(t, options, "* next.next").check(datum[:len(datum)-1], "", "ends inside a value")
	d := newTestDecoder(t, options, "S next.s next.price next.next.s tags.K absent")
	d.check(datum, `["é","inner","100000000000000000000",null,9,null]`, "")
	d.check(datum+"x", "", "left over")
	newTestDecoder(t, options, "flag").check("\x80\x00"+datum[1:], "", "boolean that the schema lacks")
}

func TestAvroContainers(t *testing.T) {
	d := newTestDecoder(t, Options{Name: "avro"}, "s")
	for _, codec := range []ocf.Codec{ocf.DeflateCodec(1), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil)} {
		d.check(avroContainerOf(t, 3, ocf.WithCodec(codec)), `["a"]["b"]["c"]`, "")
	}
	plain := avroContainerOf(t, 3)
	d.check(plain[:len(plain)-1], `["a"]["b"]`, "cut short")
	d.check(plain[:len(plain)-1]+string([]byte{^plain[len(plain)-1]}), `["a"]["b"]`, "sync marker")
	d.check(avroDatum(), "", "not an Avro object container")
	if got := readInPieces(t, Options{Name: "avro"}, "s", plain, 7); got != `["a"]["b"]["c"]` {
		t.Error(got)
	}
}

func TestAvroLimits(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[
		{"name":"a","type":{"type":"array","items":"null"}},{"name":"r","type":["null","R"]}]}`
	for _, paths := range []string{"*", "x"} {
		d := newTestDecoder(t, Options{Name: "avro", SchemaFile: schemaFile(t, "r.avsc", schema)}, paths)
		d.check(strings.Repeat("\x00\x02", MaxDepth)+"\x00\x00", "", "deeper than the limit")
	}
}

// FuzzAvro checks that skipping and building agree on where values end.
func FuzzAvro(f *testing.F) {
	f.Add(avroDatum())
	f.Add(avroContainerOf(f, 3))
	options := Options{Name: "avro", SchemaFile: schemaFile(f, "e.avsc", everyAvroType)}
	some, all := newTestDecoder(f, options, "s next.n"), newTestDecoder(f, options, "* s next.n")
	f.Fuzz(func(t *testing.T, payload string) { checkSomeAgreesWithAll(t, some, all, payload) })
}

// checkSomeAgreesWithAll compares a decoder of some paths with one of the whole event and the same paths.
func checkSomeAgreesWithAll(t *testing.T, some, all *testDecoder, payload string) {
	_, someErr := some.rows(t, payload)
	if _, err := all.rows(t, payload); err != nil {
		return
	}
	if someErr != nil || some.events.Messages[0].Events != all.events.Messages[0].Events {
		t.Fatalf("%d events and %v, but the whole events can be read", some.events.Messages[0].Events, someErr)
	}
	for i, got := range some.events.Values {
		if want := all.events.Values[i+i/some.events.Width+1]; got.String() != want.String() {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}
