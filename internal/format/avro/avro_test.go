package avro_test

import (
	"math/big"
	"strings"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
)

func avroDatum() string {
	inner := formattest.AvroEvent("inner", new(big.Rat).SetFloat64(1e20), nil)
	return string(formattest.Must(avro.MustParse(formattest.EveryAvroType).Encode(formattest.AvroEvent("é", big.NewRat(-1999, 100), inner))))
}

func TestAvroDatums(t *testing.T) {
	options, datum := format.Options{Name: "avro", SchemaFile: formattest.SchemaFile(t, "e.avsc", formattest.EveryAvroType)}, avroDatum()
	formattest.NewDecoder(t, options, "flag n f d raw pair color at price list tags").Check(datum,
		`[true,-7,1.5,null,"aGk=","AQI=","green","2026-01-02T03:04:05.0000060Z",-19.99,["red"],{"k":9}]`, "")
	formattest.NewDecoder(t, options, "* next.next").Check(datum[:len(datum)-1], "", "ends inside a value")
	d := formattest.NewDecoder(t, options, "S next.s next.price next.next.s tags.K absent")
	d.Check(datum, `["é","inner","100000000000000000000",null,9,null]`, "")
	d.Check(datum+"x", "", "left over")
	formattest.NewDecoder(t, options, "flag").Check("\x80\x00"+datum[1:], "", "boolean that the schema lacks")
}

func TestAvroContainers(t *testing.T) {
	d := formattest.NewDecoder(t, format.Options{Name: "avro"}, "s")
	for _, codec := range []ocf.Codec{ocf.DeflateCodec(1), ocf.SnappyCodec(), ocf.MustZstdCodec(nil, nil)} {
		d.Check(formattest.AvroContainerOf(t, 3, ocf.WithCodec(codec)), `["a"]["b"]["c"]`, "")
	}
	plain := formattest.AvroContainerOf(t, 3)
	d.Check(plain[:len(plain)-1], `["a"]["b"]`, "cut short")
	d.Check(plain[:len(plain)-1]+string([]byte{^plain[len(plain)-1]}), `["a"]["b"]`, "sync marker")
	d.Check(avroDatum(), "", "not an Avro object container")
	if got := formattest.ReadInPieces(t, format.Options{Name: "avro"}, "s", plain, 7); got != `["a"]["b"]["c"]` {
		t.Error(got)
	}
}

func TestAvroLimits(t *testing.T) {
	const schema = `{"type":"record","name":"R","fields":[
		{"name":"a","type":{"type":"array","items":"null"}},{"name":"r","type":["null","R"]}]}`
	for _, paths := range []string{"*", "x"} {
		d := formattest.NewDecoder(t, format.Options{Name: "avro", SchemaFile: formattest.SchemaFile(t, "r.avsc", schema)}, paths)
		d.Check(strings.Repeat("\x00\x02", format.MaxDepth)+"\x00\x00", "", "deeper than the limit")
	}
}

// FuzzAvro checks that skipping and building agree on where values end.
func FuzzAvro(f *testing.F) {
	f.Add(avroDatum())
	f.Add(formattest.AvroContainerOf(f, 3))
	options := format.Options{Name: "avro", SchemaFile: formattest.SchemaFile(f, "e.avsc", formattest.EveryAvroType)}
	some, all := formattest.NewDecoder(f, options, "s next.n"), formattest.NewDecoder(f, options, "* s next.n")
	f.Fuzz(func(t *testing.T, payload string) { formattest.CheckSomeAgreesWithAll(t, some, all, payload) })
}
