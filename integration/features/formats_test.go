package features

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

	"tidemark/integration/testbed"
)

// numbered is the documents of events whose ids are a, b and so on, given their values of n.
func numbered(values ...string) testbed.Hashes {
	documents := testbed.Hashes{}
	for i, n := range values {
		id := string(rune('a' + i))
		documents[id] = fields{"id": id, "n": n}
	}
	return documents
}

func TestJSONFramings(t *testing.T) {
	s := newScenario(t)
	s.copying("format: json", "id, n")
	s.send(`[{"id":"a","n":1}, {"id":"b","n":2.0}]`, "{\"id\":\"c\",\"n\":3}\r\n{\"ID\":\"d\",\"N\":4}\r\n",
		"\ufeff"+`{"id":"e","n":5}{"id":"f","n":[6]}`, `{"id":"g","n":7} {"id":`)
	s.runToEnd()
	equal(t, s.documents(), numbered("1", "2.0", "3", "4", "5", "[6]", "7"))
	s.expectLetters("undecodable")
}

func TestCSV(t *testing.T) {
	s := newScenario(t)
	s.copying("format: csv", "id, CAST(n AS bigint) * 2 AS n")
	s.send("id,n\na,1\n\"b\",2\n", "\ufeffN;ID\r\n3;c\r\n\r\n4;x;y\r\n4;d\r\n")
	s.runToEnd()
	equal(t, s.documents(), numbered("2", "4", "6", "8"))
	s.expectLetters("undecodable")
}

const (
	firstAvro  = `{"type":"record","name":"E","fields":[{"name":"id","type":"string"},{"name":"count","type":"int"}]}`
	secondAvro = `{"type":"record","name":"E","fields":[{"name":"unit","type":"string","default":"each"},
		{"name":"id","type":"string"},{"name":"n","type":"long","aliases":["count"]}]}`
	reading = `syntax = "proto3"; package acme; message Other { bool b = 1; } message Reading { string id = 1; int64 n = 2; }`
)

func TestAvroContainer(t *testing.T) {
	s := newScenario(t)
	s.copying("format: avro", "id, [count] AS n")
	var container bytes.Buffer
	writer, err := ocf.NewWriter(&container, avro.MustParse(firstAvro))
	s.must(err)
	s.must(errors.Join(writer.Encode(map[string]any{"id": "a", "count": 1}), writer.Encode(map[string]any{"id": "b", "count": 2}), writer.Close()))
	s.send(container.String(), `{"id":"not Avro"}`)
	s.runToEnd()
	equal(t, s.documents(), numbered("1", "2"))
	s.expectLetters("undecodable")
}

func newRegistry(t *testing.T) *srfake.Registry {
	registry := srfake.New()
	t.Cleanup(registry.Close)
	return registry
}

func framed(schemaID uint32, body string) string {
	return string(binary.BigEndian.AppendUint32([]byte{0}, schemaID)) + body
}

func (s *scenario) avroDatum(schema string, record map[string]any) string {
	datum, err := avro.MustParse(schema).Encode(record)
	s.must(err)
	return string(datum)
}

func TestAvroSchemaEvolvesWhileTheJobRuns(t *testing.T) {
	s, registry := newScenario(t), newRegistry(t)
	s.write("reader.avsc", secondAvro)
	s.copying(fmt.Sprintf("format: avro, schema_file: reader.avsc, schema_registry: %q", registry.URL()), "id, n, unit")
	registry.SeedSchema("events", 1, 1, sr.Schema{Schema: firstAvro})
	s.send(framed(1, s.avroDatum(firstAvro, map[string]any{"id": "a", "count": 1})))
	s.Start()
	want := testbed.Hashes{"a": {"id": "a", "n": "1", "unit": "each"}}
	s.awaitDocuments(want)

	registry.SeedSchema("events", 2, 2, sr.Schema{Schema: secondAvro})
	s.send(framed(99, "?"), framed(2, s.avroDatum(secondAvro, map[string]any{"id": "b", "n": 2, "unit": "kg"})))
	want["b"] = fields{"id": "b", "n": "2", "unit": "kg"}
	s.awaitDocuments(want)
	s.awaitCheckpoint(3)
	s.expectLetters("99")
}

func protobufReading(id string, n uint64) string {
	message := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), id)
	return string(protowire.AppendVarint(protowire.AppendTag(message, 2, protowire.VarintType), n))
}

func TestProtobufFromAFile(t *testing.T) {
	s := newScenario(t)
	s.write("reading.proto", reading)
	s.copying("format: protobuf, schema_file: reading.proto, message_type: acme.Reading, length_prefix: base128", "id, n")
	s.send(string(protowire.AppendString(protowire.AppendString(nil, protobufReading("a", 1)), protobufReading("b", 300))))
	s.runToEnd()
	equal(t, s.documents(), numbered("1", "300"))
}

func TestProtobufFromARegistry(t *testing.T) {
	s, registry := newScenario(t), newRegistry(t)
	registry.SeedSchema("events", 1, 7, sr.Schema{Type: sr.TypeProtobuf, Schema: reading})
	s.copying(fmt.Sprintf("format: protobuf, schema_registry: {url: %q}", registry.URL()), "id, n")
	const secondMessageType = "\x02\x02" // a list of one index, 1, in zigzag
	s.send(framed(7, secondMessageType+protobufReading("a", 5)))
	s.runToEnd()
	equal(t, s.documents(), numbered("5"))
}

func TestCompressedMessages(t *testing.T) {
	for name, test := range map[string]struct {
		setting   string
		newWriter func(io.Writer) io.WriteCloser
	}{
		"gzip": {"gzip", func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }},
		"zlib": {"deflate", func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }},
		"bare": {"deflate", func(w io.Writer) io.WriteCloser { bare, _ := flate.NewWriter(w, flate.BestSpeed); return bare }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.copying("compression: "+test.setting, "id, n")
			for _, text := range []string{`{"id":"a","n":1}`, `{"id":"vast"}` + strings.Repeat(" ", 32<<20), `{"id":"b","n":2}`} {
				var message bytes.Buffer
				writer := test.newWriter(&message)
				_, err := io.WriteString(writer, text)
				s.must(errors.Join(err, writer.Close()))
				s.send(message.String())
			}
			s.runToEnd()
			equal(t, s.documents(), numbered("1", "2"))
			s.expectLetters("32 MiB")
		})
	}
}

func TestKeysAndHeaders(t *testing.T) {
	s := newScenario(t)
	s.copying("", `id, GetMetadataPropertyValue(events, '[Kafka].[PartitionKey]') AS k, GetMetadataPropertyValue(events, 'Kafka.Offset') AS place,
    GetMetadataPropertyValue(events, '[User].[trace.id]') AS trace, GetMetadataPropertyValue(events, 'IoTHub.ConnectionDeviceId') AS device`)
	s.send(`{"id":"a"}`)
	s.Produce(&kgo.Record{
		Topic: s.named("NAME-in"), Key: []byte("pump-7"), Value: []byte(`{"id":"b"}`), Headers: []kgo.RecordHeader{{Key: "trace.id", Value: []byte("t1")}},
	})
	s.runToEnd()
	equal(t, s.documents(), testbed.Hashes{"a": {"id": "a", "place": "0"}, "b": {"id": "b", "k": "pump-7", "place": "1", "trace": "t1"}})
}

func TestSelectStarAddsMetadataThatReplayRepeats(t *testing.T) {
	s := newScenario(t)
	s.define(`checkpoint_interval: 1h
inputs: {events: NAME-in}
outputs: {output: {redis: {prefix: NAME, id: id}}}
query: SELECT * FROM events`)
	s.Produce(&kgo.Record{Topic: s.named("NAME-in"), Value: []byte(`{"id":"a","at":{"x":1}}`), Timestamp: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)})
	first := s.Start()
	testbed.Eventually(t, func() error { return difference(len(s.documents()), 1) })
	processed := s.documents()["a"]["EventProcessedUtcTime"]
	_, err := time.Parse(time.RFC3339, processed)
	s.must(err)
	want := testbed.Hashes{"a": {
		"id": "a", "at": `{"x":1}`, "EventProcessedUtcTime": processed, "PartitionId": "0", "EventEnqueuedUtcTime": "2026-01-01T00:00:00.0000000Z",
	}}
	equal(t, s.documents(), want)

	s.must(first.Close())
	s.deleteDocuments()
	s.Start()
	s.awaitDocuments(want)
}

func TestDebeziumMirrorsATable(t *testing.T) {
	s := newScenario(t)
	s.define(`inputs: {changes: {topic: NAME-in, format: debezium}}
outputs: {output: {redis: {prefix: NAME, id: id, delete_when: _op = 'delete'}}}
query: SELECT id, n, _op FROM changes`)
	change := func(op, before, after string) string {
		return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"table":"t","ts_ms":1000}}`, op, before, after)
	}
	s.send(change("r", "null", `{"id":"a","n":1}`), change("c", "null", `{"id":"b","n":2}`))
	s.Start()
	s.awaitDocuments(numbered("1", "2"))
	s.send(`{"schema":{},"payload":`+change("u", `{"id":"a","n":1}`, `{"id":"a","n":9}`)+`}`, change("d", `{"id":"b"}`, "null"))
	s.Produce(&kgo.Record{Topic: s.named("NAME-in"), Key: []byte("b")})
	s.awaitDocuments(numbered("9"))
	s.awaitCheckpoint(5)
	s.expectLetters()
}
