package job

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const definedJob = `name: defined
kafka: {brokers: "own:9092", sasl: {mechanism: plain, username: alice, password: hunter1}}
redis: "redis://:hunter2@cache:6379"
event_ordering: {out_of_order: 5s, late_arrival: none}
functions: {twice: {source: "function main(x) { return 2 * x }"}}
inputs:
  a:
    topic: a
    format: avro
    schema_registry: {url: "https://registry", username: alice, password: hunter3}
    kafka: {brokers: "far:9092", sasl: {mechanism: plain, username: alice, password: hunter4}}
    deduplicate: {by: id, within: 1m}
outputs:
  docs: {redis: {id: k, ttl: 1h, delete_when: k = 0, changes: feed}}
  far: {kafka: {topic: out, brokers: "far:9092", sasl: {mechanism: plain, username: alice, password: hunter5}}}
query: SELECT k INTO docs FROM a SELECT udf.twice(k) AS k INTO far FROM a
`

func loadDefined(t *testing.T, edits ...string) *Job {
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte(strings.NewReplacer(edits...).Replace(definedJob)), 0o600); err != nil {
		t.Fatal(err)
	}
	j, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func TestDefinitionHoldsWhatDecidesResultsAndNoConnection(t *testing.T) {
	stored := loadDefined(t).Definition()
	for _, private := range []string{"hunter", "alice", "9092", "https"} {
		if bytes.Contains(stored, []byte(private)) {
			t.Errorf("%q is in %s", private, stored)
		}
	}
	moved := loadDefined(t, "hunter", "changed", ":9092", ":9093", "name: defined", "name: defined\nmemory: 1GB", "changes: feed}", "changes: feed}, on_error: drop")
	if !bytes.Equal(stored, moved.Definition()) {
		t.Error("connections, memory or on_error changed the definition")
	}
	for _, edit := range [][]string{{"5s", "6s"}, {"inputs:", "windows: {time_zone: Asia/Tokyo}\ninputs:"}, {"2 * x", "3 * x"}, {"1m", "2m"}, {"k = 0", "k = 1"}, {"topic: out", "topic: other"}, {"docs FROM a", "docs FROM a WHERE k > 0"}} {
		edited := loadDefined(t, append(edit, "hunter", "changed")...)
		earlier, err := edited.Under(stored)
		if err != nil || bytes.Equal(stored, edited.Definition()) || !bytes.Equal(stored, earlier.Definition()) {
			t.Fatalf("%q: %v", edit, err)
		}
		if earlier.Inputs["a"].Format.Registry.Password != "changed3" || earlier.Outputs["far"].Kafka.Kafka != edited.Outputs["far"].Kafka.Kafka {
			t.Errorf("%q: the earlier job does not use today's servers", edit)
		}
	}
	if _, err := loadDefined(t, "  far:", "  near:").Under(stored); err == nil || !strings.Contains(err.Error(), "output far") {
		t.Errorf("an output whose cluster is gone: %v", err)
	}
}
