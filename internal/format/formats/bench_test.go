package formats_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"tidemark/internal/format"
	"tidemark/internal/format/formattest"
	"tidemark/internal/format/protobuf"
	"tidemark/internal/invariants"
	"tidemark/internal/record"
)

const (
	readingAvro = `{"type":"record","name":"Reading","fields":[{"name":"deviceId","type":"string"},{"name":"ts","type":"string"},
		{"name":"temperature","type":"double"},{"name":"humidity","type":"double"},{"name":"battery","type":"long"},
		{"name":"region","type":"string"},{"name":"firmware","type":"string"},{"name":"status","type":"string"},
		{"name":"sequence","type":"long"},{"name":"eventId","type":"string"}]}`
	readingProto = `syntax="proto3"; message Reading { string deviceId=1; string ts=2; double temperature=3; double humidity=4;
		int64 battery=5; string region=6; string firmware=7; string status=8; int64 sequence=9; string eventId=10; }`
	readingJSON = `{"deviceId":%q,"ts":%q,"temperature":%v,"humidity":%v,"battery":%d,"region":%q,"firmware":%q,` +
		`"status":%q,"sequence":%d,"eventId":%q}`
	readingCSV   = "%s,%s,%v,%v,%d,%s,%s,%s,%d,%s\n"
	readingNames = "deviceId,ts,temperature,humidity,battery,region,firmware,status,sequence,eventId\n"
	readingPaths = "deviceId ts temperature"
)

// reading gives the values of an event that takes about 230 bytes as JSON.
func reading(r *rand.Rand) []any {
	return []any{
		fmt.Sprintf("device-%d", r.IntN(10_000)), fmt.Sprintf("2026-01-01T00:00:%02d.%03dZ", r.IntN(60), r.IntN(1000)),
		float64(r.IntN(5000)-1000) / 100, float64(r.IntN(1000)) / 10, r.IntN(101),
		[]string{"eu-west", "us-east-2", "ap-south"}[r.IntN(3)], "2.14.7", []string{"ok", "degraded"}[r.IntN(2)],
		r.IntN(1e9), fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64()),
	}
}

// BenchmarkDecode reports the cost of one message of one event, in the quickest batch.
func BenchmarkDecode(b *testing.B) {
	asJSON := func(values []any) string { return fmt.Sprintf(readingJSON, values...) }
	asCSV := func(values []any) string { return readingNames + fmt.Sprintf(readingCSV, values...) }
	avroSchema := avro.MustParse(readingAvro)
	protoFile := formattest.SchemaFile(b, "r.proto", readingProto)
	protoType := formattest.Must(protobuf.ReadMessageType(protoFile, ""))
	for _, c := range []struct {
		name, paths string
		options     format.Options
		encode      func([]any) string
	}{
		{"json", readingPaths, format.Options{}, asJSON},
		{"json-whole", "*", format.Options{}, asJSON},
		{"json-gzip", readingPaths, format.Options{Compression: "gzip"}, func(v []any) string { return formattest.Compressed(formattest.Compressors[0].Open, asJSON(v)) }},
		{"debezium", readingPaths, format.Options{Name: "debezium"}, func(v []any) string {
			return `{"before":null,"after":` + asJSON(v) + `,"source":{"table":"readings","ts_ms":1767225600000},"op":"c"}`
		}},
		{"debezium-schema", readingPaths, format.Options{Name: "debezium"}, func(v []any) string {
			return formattest.WithAttachedSchema(`{"before":null,"after":` + asJSON(v) + `,"op":"c"}`)
		}},
		{"csv", readingPaths, format.Options{Name: "csv"}, asCSV},
		{"csv-whole", "*", format.Options{Name: "csv"}, asCSV},
		{"avro", readingPaths, format.Options{Name: "avro", SchemaFile: formattest.SchemaFile(b, "r.avsc", readingAvro)}, func(v []any) string {
			return string(formattest.Must(avroSchema.Encode(avro.ArrayRecord(v))))
		}},
		{"protobuf", readingPaths, format.Options{Name: "protobuf", SchemaFile: protoFile}, func(v []any) string {
			message := dynamicpb.NewMessage(protoType)
			formattest.Must(0, protojson.Unmarshal([]byte(asJSON(v)), message))
			return string(formattest.Must(proto.MarshalOptions{Deterministic: true}.Marshal(message)))
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			d, r := formattest.NewDecoder(b, c.options, c.paths), rand.New(rand.NewPCG(1, 2))
			for range 2000 {
				d.Events.Messages = append(d.Events.Messages, record.Message{Payload: []byte(c.encode(reading(r)))})
			}
			b.ReportAllocs()
			best := time.Hour
			for b.Loop() {
				start := time.Now()
				if err := d.Decode(b.Context(), &d.Events); err != nil || len(d.Events.Values) != 2000*d.Events.Width {
					b.Fatal(err, d.Events.Messages[0].Err)
				}
				best = min(best, time.Since(start))
			}
			b.ReportMetric(float64(best.Nanoseconds())/2000, "best-ns/event")
		})
	}
}

func TestJSONAllocatesNothingPerEvent(t *testing.T) {
	if invariants.On {
		t.Skip("under this tag an arena lists each piece that it gives out")
	}
	d := formattest.NewDecoder(t, format.Options{}, "a b.c")
	for range 100 {
		d.Events.Messages = append(d.Events.Messages, record.Message{Payload: []byte(`{"a":[{"x":"\n"}],"b":{"c":1.5},"d":[{}]}`)})
	}
	decode := func() { formattest.Must(0, d.Decode(t.Context(), &d.Events)) }
	decode()
	if allocations := testing.AllocsPerRun(5, decode); allocations > 0 {
		t.Error(allocations)
	}
}
