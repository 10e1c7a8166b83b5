package format

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"tidemark/internal/record"
	"tidemark/internal/retry"
)

func framed(id uint32, body string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, id)) + body
}

func newFakeRegistry(t *testing.T, options ...srfake.Option) (*srfake.Registry, Options) {
	server := srfake.New(options...)
	t.Cleanup(server.Close)
	server.SeedSchema("json", 1, 9, sr.Schema{Type: sr.TypeJSON, Schema: "{}"})
	return server, Options{Name: "avro", Registry: &Registry{URL: server.URL()}}
}

func TestAvroSchemasEvolve(t *testing.T) {
	const place = `{"type":"record","name":"geo.Place","fields":[{"name":"city","type":"string"}]}`
	const first = `{"type":"record","name":"E","fields":[{"name":"temp","type":"int"}]}`
	second := func(placeType string) string {
		return `{"type":"record","name":"E","fields":[{"name":"place","type":` + placeType + `,"default":{"city":"?"}},
			{"name":"celsius","type":"double","aliases":["temp"]}]}`
	}
	server, options := newFakeRegistry(t)
	server.SeedSchema("place", 1, 1, sr.Schema{Schema: place})
	server.SeedSchema("e", 1, 2, sr.Schema{Schema: first})
	server.SeedSchema("e", 2, 3, sr.Schema{
		Schema: second(`"geo.Place"`), References: []sr.SchemaReference{{Name: "geo.Place", Subject: "place", Version: 1}},
	})
	old := framed(2, "\x0a")
	recent := framed(3, string(must(avro.MustParse(second(place)).Encode(
		map[string]any{"place": map[string]any{"city": "Oslo"}, "celsius": 1.5}))))

	d := newTestDecoder(t, options, "*")
	d.check(old, `[{"temp":5}]`, "")
	d.check(recent, `[{"place":{"city":"Oslo"},"celsius":1.5}]`, "")
	d.check(framed(9, `{"a":1}`), `[{"a":1}]`, "")
	d.check("\x0a", "", "does not start with a zero byte")

	options.SchemaFile = schemaFile(t, "e.avsc", second(place))
	d = newTestDecoder(t, options, "celsius place.city")
	d.check(old, `[5,"?"]`, "")
	d.check(recent, `[1.5,"Oslo"]`, "")
}

func TestProtobufIndexesAndReferences(t *testing.T) {
	server, options := newFakeRegistry(t)
	server.SeedSchema("part", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax="proto3"; message Part { int32 n = 1; }`})
	server.SeedSchema("e", 1, 2, sr.Schema{
		Type: sr.TypeProtobuf, References: []sr.SchemaReference{{Name: "lib/part.proto", Subject: "part", Version: 1}},
		Schema: `syntax="proto3"; import "lib/part.proto"; message A { Part part = 1; } message B { message C { int32 c = 1; } }`,
	})
	header := func(index ...int) string { return string(must(new(sr.ConfluentHeader).AppendEncode(nil, 2, index))) }
	d := newTestDecoder(t, options, "*")
	d.check(header(0)+"\x0a\x02\x08\x03", `[{"part":{"n":3}}]`, "")
	d.check(header(1, 0)+"\x08\x04", `[{"c":4}]`, "")
	d.check(header(2), "", "names no type")
}

func TestOutagesAreWaitedForAndUnknownIDsRemembered(t *testing.T) {
	server, options := newFakeRegistry(t)
	var requests atomic.Int32
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := requests.Add(1) <= 2
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	d := newTestDecoder(t, options, "a")
	d.check(framed(9, `{"a":1}`), "[1]", "")
	d.check(framed(404, "x"), "", "schema id 404: the schema registry cannot supply it")
	if requests.Load() != 4 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestRegistryFaultsStopDecoding(t *testing.T) {
	decode := func(ctx context.Context, options Options) error {
		return must(New(options, nil))().Decode(ctx, &record.Events{Messages: []record.Message{{Payload: []byte(framed(9, "{}"))}}})
	}
	_, options := newFakeRegistry(t, srfake.WithAuth("Basic dTpyaWdodA==")) // u:right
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
