package job

import (
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"tidemark/internal/credential"
	"tidemark/internal/format"
	"tidemark/internal/function"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/plan"
	"tidemark/internal/redisconn"
	kafkasink "tidemark/internal/sink/kafka"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/value"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	job := mustLoad(t, smallJob)
	equal(t, *job, Job{
		Path: job.Path, Name: "fleet",
		Kafka:   kafkaconn.Options{Brokers: []string{"localhost:9092"}, SessionTimeout: 10 * time.Second},
		Redis:   redisconn.Options{URL: "redis://localhost:6379"},
		Start:   Start{Time: value.Beginning},
		Inputs:  map[string]Input{"in": {Topic: "events", Format: format.Options{Name: "json"}}},
		Outputs: map[string]Output{"out": {Redis: &redissink.Options{Type: "hash", Prefix: "p", ID: []string{"k"}}}},
		Query:   "SELECT k INTO out FROM in", QueryFile: job.Path, QueryLine: 5, QueryIndent: 7,
		CheckpointInterval: 10 * time.Second, Revision: 1,
	})
}

func TestEverySetting(t *testing.T) {
	job := mustLoad(t, `name: all
x-documents: &documents {id: k, ttl: 1h}
kafka:
  brokers: a:1, b:2
  tls: {ca_file: ca.pem, cert_file: c.pem, key_file: k.pem, server_name: s}
  sasl: {mechanism: SCRAM-SHA-512, username: u, password: 0012}
  max_version: 2.10
  session_timeout: 45s
redis: {url: "rediss://r:1", addresses: r:2, sentinel_master: m, sentinel_password: sp, tls: true, accept_eviction: yes}
start: 2026-01-01 08:00
checkpoint_interval: 1m30s
memory: 512Mi
repartition: 8
windows: {include: start}
event_ordering: {out_of_order: 0, late_arrival: none, action: Drop}
functions:
  uda.total: {source: "x = '${kept}'", returns: float}
inputs:
  a: {topic: t, format: csv, delimiter: tab, compression: GZip, partition_key: k, deduplicate: {by: e.id, within: 10m}}
  b:
    topic: u
    format: protobuf
    schema_file: m.proto
    message_type: M
    length_prefix: base128
    schema_registry: https://registry
    deduplicate: {by: [x, y]}
    kafka: {brokers: c:3, sasl: {mechanism: oauthbearer, token_url: "https://login", client_id: i, client_secret: s, scopes: x}}
  files: {reference: "r/{date}.csv", refresh: 5s}
  hashes: {reference: {redis: device}}
outputs:
  doc: {redis: {<<: *documents, ttl: 2h, merge: true, delete_when: op = 'd', changes: {stream: feed, values: true}}, provisional: 1s}
  top: {redis: {type: sorted_set, member: player, score: points}, on_error: drop}
  log: {redis: {type: stream, max_len: 10_000}}
  topic: {kafka: {topic: o, key: k, brokers: d:4}}
  screen: stdout
query: |
  SELECT '${kept}'
`)
	in := func(name string) string { return filepath.Join(filepath.Dir(job.Path), name) }
	start, _ := value.ParseTime("2026-01-01T08:00:00Z")
	equal(t, job.Kafka, kafkaconn.Options{
		Brokers: []string{"a:1", "b:2"}, TLS: &credential.TLS{CAFile: in("ca.pem"), CertFile: in("c.pem"), KeyFile: in("k.pem"), ServerName: "s"},
		SASL: &kafkaconn.SASL{Mechanism: "scram-sha-512", Username: "u", Password: "0012"}, MaxVersion: "2.10", SessionTimeout: 45 * time.Second,
	})
	equal(t, job.Redis, redisconn.Options{
		URL: "rediss://r:1", Addresses: []string{"r:2"}, SentinelMaster: "m", SentinelPassword: "sp", TLS: &credential.TLS{}, AcceptEviction: true,
	})
	equal(t, []any{job.Start, job.CheckpointInterval, job.Memory, job.Query, job.QueryLine},
		[]any{Start{Time: start}, 90 * time.Second, int64(512 << 20), "SELECT '${kept}'\n", 37})
	equal(t, job.Ordering, &Ordering{LateArrival: value.Never, Drop: true})
	equal(t, job.Inputs["a"].Format, format.Options{Name: "csv", Delimiter: "\t", Compression: "gzip"})
	equal(t, job.Inputs["b"].Format, format.Options{
		Name: "protobuf", SchemaFile: in("m.proto"), MessageType: "M", Prefix: "base128", Registry: &format.Registry{URL: "https://registry"},
	})
	equal(t, job.Inputs["b"].Kafka.SASL, &kafkaconn.SASL{Mechanism: "oauthbearer", Username: "i", Password: "s", TokenURL: "https://login", Scopes: []string{"x"}})
	equal(t, job.Inputs["files"].Reference, &Reference{Path: in("r/{date}.csv"), DateFormat: "yyyy-MM-dd", TimeFormat: "HH-mm", Refresh: 5 * time.Second})
	equal(t, job.Inputs["hashes"].Reference, &Reference{DateFormat: "yyyy-MM-dd", TimeFormat: "HH-mm", RedisPrefix: "device", Refresh: time.Minute})
	equal(t, job.Outputs, map[string]Output{
		"doc": {Provisional: time.Second, Redis: &redissink.Options{
			Type: "hash", Prefix: "doc", ID: []string{"k"}, TTL: 2 * time.Hour, Merge: true, DeleteWhen: "op = 'd'", Changes: &redissink.Changes{Stream: "feed", Values: true, MaxLen: 100000},
		}},
		"top":    {DropOnError: true, Redis: &redissink.Options{Type: "sorted_set", Prefix: "top", Member: []string{"player"}, Score: "points"}},
		"log":    {Redis: &redissink.Options{Type: "stream", Prefix: "log", MaxLen: 10000}},
		"topic":  {Kafka: &kafkasink.Options{Topic: "o", Key: []string{"k"}, Kafka: &kafkaconn.Options{Brokers: []string{"d:4"}, SessionTimeout: 10 * time.Second}}},
		"screen": {Stdout: true},
	})
	equal(t, job.PlanOptions(), plan.Options{
		File: job.Path, FirstLine: 38, Indent: 2, Broker: true, IncludesStart: true, Repartition: 8,
		Inputs: []plan.InputOptions{
			{Name: "a", Topic: "t", PartitionKey: "k", DeduplicateBy: []string{"e.id"}, DeduplicateWithin: 10 * value.Minute},
			{Name: "b", Topic: "u", DeduplicateBy: []string{"x", "y"}, DeduplicateWithin: value.Never},
		},
		References: []string{"files", "hashes"},
		Outputs:    []string{"doc", "log", "screen", "top", "topic"},
		Scripts:    []function.Script{{Name: "total", Source: "x = '${kept}'", Aggregate: true, Returns: "float"}},
	})
}

func TestEventHubs(t *testing.T) {
	const connection = "Endpoint=sb://ns.servicebus.windows.net/;SharedAccessKeyName=n;SharedAccessKey=k="
	t.Setenv("HUBS", connection+"\n")
	equal(t, mustLoad(t, jobWith(`kafka: {event_hubs: "${HUBS}"}`)).Kafka, kafkaconn.Options{
		Brokers: []string{"ns.servicebus.windows.net:9093"}, TLS: &credential.TLS{}, EventHubs: true, SessionTimeout: 30 * time.Second,
		SASL: &kafkaconn.SASL{Mechanism: "plain", Username: "$ConnectionString", Password: connection},
	})
}

func TestVariablesStayText(t *testing.T) {
	const hostile = "x\"}\nname: other # ${EMPTY}"
	t.Setenv("PASSWORD", hostile)
	t.Setenv("EMPTY", "")
	job := mustLoad(t, jobWith(`kafka: {brokers: "${EMPTY:-b:1}", sasl: {mechanism: plain, username: "$${u}$v", password: "${PASSWORD}"}}
memory: ${NOT_SET:-}`))
	equal(t, job.Kafka.Brokers, []string{"b:1"})
	equal(t, job.Kafka.SASL, &kafkaconn.SASL{Mechanism: "plain", Username: "${u}$v", Password: hostile})
}

func TestOfflineNeedsOnlyVariablesThatShapeTheJob(t *testing.T) {
	job, err := LoadOffline(writeJob(t, jobWith("kafka: {event_hubs: '${NO_HUBS}'}\nredis: ${NO_URL}\nmemory: ${NO_SIZE}")))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, job.Unset, []string{"NO_HUBS", "NO_SIZE", "NO_URL"})
	_, err = LoadOffline(writeJob(t, strings.Replace(smallJob, "query: SELECT", "query_file: ${NO_FILE} #", 1)))
	if err == nil || !strings.HasSuffix(err.Error(), "NO_FILE is not set") {
		t.Errorf("got %v", err)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(smallJob)
	want := mustLoad(t, smallJob)
	for _, text := range []string{"\ufeff" + smallJob, wide, strings.ReplaceAll(smallJob, "\n", "\r\n"), smallJob + "---\n", strings.Replace(smallJob, "name", "Name", 1)} {
		got := mustLoad(t, text)
		got.Path, got.QueryFile = want.Path, want.QueryFile
		equal(t, got, want)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(smallJob)
	f.Add(jobWith("x-a: &a {<<: *a}\nfunctions: {f: {<<: *a, source: x}}"))
	f.Fuzz(func(t *testing.T, text string) {
		doc := &document{path: "job.yaml", dir: t.TempDir(), text: text}
		if root, err := doc.root(); err == nil {
			if job := readJob(root); doc.err() == nil && (job.Name == "" || len(job.Outputs) == 0) {
				t.Errorf("accepted %+v", job)
			}
		}
	})
}
