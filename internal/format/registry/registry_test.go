package registry_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/format/formattest"
	"tidemark/internal/record"
	"tidemark/internal/retry"
)

func TestAvroSchemasEvolve(t *testing.T) {
	const place = `{"type":"record","name":"geo.Place","fields":[{"name":"city","type":"string"}]}`
	const first = `{"type":"record","name":"E","fields":[{"name":"temp","type":"int"}]}`
	second := func(placeType string) string {
		return `{"type":"record","name":"E","fields":[{"name":"place","type":` + placeType + `,"default":{"city":"?"}},
			{"name":"celsius","type":"double","aliases":["temp"]}]}`
	}
	server, options := formattest.NewFakeRegistry(t)
	server.SeedSchema("place", 1, 1, sr.Schema{Schema: place})
	server.SeedSchema("e", 1, 2, sr.Schema{Schema: first})
	server.SeedSchema("e", 2, 3, sr.Schema{
		Schema: second(`"geo.Place"`), References: []sr.SchemaReference{{Name: "geo.Place", Subject: "place", Version: 1}},
	})
	old := formattest.Framed(2, "\x0a")
	recent := formattest.Framed(3, string(formattest.Must(avro.MustParse(second(place)).Encode(
		map[string]any{"place": map[string]any{"city": "Oslo"}, "celsius": 1.5}))))

	d := formattest.NewDecoder(t, options, "*")
	d.Check(old, `[{"temp":5}]`, "")
	d.Check(recent, `[{"place":{"city":"Oslo"},"celsius":1.5}]`, "")
	d.Check(formattest.Framed(9, `{"a":1}`), `[{"a":1}]`, "")
	d.Check("\x0a", "", "does not start with a zero byte")

	options.SchemaFile = formattest.SchemaFile(t, "e.avsc", second(place))
	d = formattest.NewDecoder(t, options, "celsius place.city")
	d.Check(old, `[5,"?"]`, "")
	d.Check(recent, `[1.5,"Oslo"]`, "")
}

func TestProtobufIndexesAndReferences(t *testing.T) {
	server, options := formattest.NewFakeRegistry(t)
	server.SeedSchema("part", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax="proto3"; message Part { int32 n = 1; }`})
	server.SeedSchema("e", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, References: []sr.SchemaReference{{Name: "lib/part.proto", Subject: "part", Version: 1}},
		Schema: `syntax="proto3"; import "lib/part.proto"; message A { Part part = 1; } message B { message C { int32 c = 1; } }`,
	})
	header := func(index ...int) string {
		return string(formattest.Must(new(sr.ConfluentHeader).AppendEncode(nil, 2, index)))
	}
	d := formattest.NewDecoder(t, options, "*")
	d.Check(header(0)+"\x0a\x02\x08\x03", `[{"part":{"n":3}}]`, "")
	d.Check(header(1, 0)+"\x08\x04", `[{"c":4}]`, "")
	d.Check(header(2), "", "names no type")
}

func TestOutagesAreWaitedForAndUnknownIDsRemembered(t *testing.T) {
	server, options := formattest.NewFakeRegistry(t)
	var requests atomic.Int32
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := requests.Add(1) <= 2
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	d := formattest.NewDecoder(t, options, "a")
	d.Check(formattest.Framed(9, `{"a":1}`), "[1]", "")
	d.Check(formattest.Framed(404, "x"), "", "schema id 404: the schema registry cannot supply it")
	if requests.Load() != 4 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestRegistryFaultsStopDecoding(t *testing.T) {
	decode := func(ctx context.Context, options format.Options) error {
		return formattest.Must(formats.New(options, nil))().Decode(ctx, &record.Events{Messages: []record.Message{{Payload: []byte(formattest.Framed(9, "{}"))}}})
	}
	_, options := formattest.NewFakeRegistry(t, srfake.WithAuth("Basic dTpyaWdodA==")) // u:right
	options.Registry.Username, options.Registry.Password = "u", "hunter2"
	err := decode(t.Context(), options)
	if printed := fmt.Sprintf("%v %#v", err, *options.Registry); !retry.IsPermanent(err) || strings.Contains(printed, "hunter2") {
		t.Error(printed)
	}
	options.Registry.Password = "right"
	if err := decode(t.Context(), options); err != nil {
		t.Error(err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if err := decode(ended, options); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	options.Registry.URL += "/wrong"
	if err := decode(t.Context(), options); !retry.IsPermanent(err) || !strings.Contains(err.Error(), "check its url") {
		t.Error(err)
	}
}
