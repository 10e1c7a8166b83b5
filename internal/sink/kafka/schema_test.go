package kafka

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr"

	"tidemark/internal/format/formattest"
	"tidemark/internal/format/registry"
	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/sink/sinktest"
	"tidemark/internal/value"
)

func avroRow(fields string) string { return `{"type":"record","name":"Row","fields":[` + fields + `]}` }

func TestConformanceThroughARegistry(t *testing.T) {
	for name, schema := range map[string]string{
		"avro":     avroRow(`{"name":"id","type":"string"},{"name":"n","type":"long"}`),
		"protobuf": `syntax = "proto3"; message Row { string id = 1; int64 n = 2; }`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sinktest.Run(t, func(t *testing.T) sinktest.Harness {
				r := newRig(t, kfake.SleepOutOfOrder())
				_, input := formattest.NewFakeRegistry(t)
				subject := &registry.Subject{Format: name, Name: "out-value", SchemaFile: filepath.Join(t.TempDir(), "row"), Registry: input.Registry}
				check(t, os.WriteFile(subject.SchemaFile, []byte(schema), 0o600))
				h := r.harness()
				h.Unfit = new(value.Bigint(1)) // a good key, but no string
				h.Open = func(writer sink.Writer) sink.Sink {
					s, err := New(r.cluster, "alerts", Options{Topic: "out", Key: Key{"id"}, Subject: subject}, writer)
					check(t, err)
					return s
				}
				h.Read = func() (numbers []int64) {
					decoder := formattest.NewDecoder(t, input, "n")
					for _, record := range kafkatest.Committed(t, r.cluster, "out") {
						if record.Value == nil {
							numbers = append(numbers, sinktest.Tombstone)
							continue
						}
						_, err := decoder.Rows(t, string(record.Value))
						check(t, err)
						numbers = append(numbers, decoder.Events.Values[0].Bigint())
					}
					return numbers
				}
				return h
			})
		})
	}
}

func TestHeadersRowTimeAndAnEvolvingSchema(t *testing.T) {
	r := newRig(t)
	server, input := formattest.NewFakeRegistry(t)
	server.SeedSchema("s", 1, 1, sr.Schema{Schema: avroRow(`{"name":"n","type":"int"}`)})
	options := Options{Topic: "out", Headers: []string{"site"}, RowTime: true, Subject: &registry.Subject{Format: "avro", Name: "s", Registry: input.Registry}}
	servers, output := sink.Servers{Kafka: r.cluster}, sink.Output{Name: "alerts", Columns: []string{"site", "n", "extra"}}
	if err := options.Check(t.Context(), servers, output); err == nil || !strings.Contains(err.Error(), `"extra"`) {
		t.Errorf("a column with no field gave %v", err)
	}
	results := &record.Results{Names: output.Columns[:2], Rows: record.Batch{Width: 2}, Versions: make([]record.ResultVersion, 4)}
	results.Rows.Append([]value.Value{value.Text("a"), value.Bigint(1)}, record.RowOrder{Time: value.UnixMilli(5000)})
	results.Rows.Append([]value.Value{value.Null, value.Bigint(1 << 40)}, record.RowOrder{Time: value.UnixMilli(3000)})
	results.Rows.Append([]value.Value{value.Text(""), value.Bigint(3)}, record.RowOrder{Time: value.UnixMilli(2000)})
	results.Rows.Append([]value.Value{value.Text("b"), value.Bigint(4)}, record.RowOrder{Time: value.UnixMilli(-1)})
	results.Versions[2].Trimmed = true
	s, err := options.Open(servers, output, sink.Writer{Run: "j", Task: "t"})
	check(t, err)
	defer s.Close()

	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	})
	check(t, options.Check(t.Context(), servers, output))
	if rejections, err := s.Write(t.Context(), results, false); err == nil || retry.IsPermanent(err) || len(rejections) > 0 {
		t.Fatalf("an outage of the registry gave %v, %v", rejections, err)
	}
	server.ClearInterceptors()
	r.write(s, results, true, 1)
	server.SeedSchema("s", 2, 2, sr.Schema{Schema: avroRow(`{"name":"n","type":"long"}`)})
	r.write(s, results, true, 3)

	var got []string
	decoder := formattest.NewDecoder(t, input, "n")
	for _, record := range kafkatest.Committed(t, r.cluster, "out") {
		row, err := decoder.Rows(t, string(record.Value))
		check(t, err)
		got = append(got, fmt.Sprintf("%s %d %s %t", row, record.Timestamp.UnixMilli(), record.Headers[1:], record.Headers[1].Value == nil))
	}
	if got, want := strings.Join(got, "; "), "[1] 5000 [{site a}] false; [1099511627776] 3000 [{site }] true; [3] 2000 [{site } {_incomplete true}] false"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
