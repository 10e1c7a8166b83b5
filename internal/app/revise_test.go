package app

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/job"
)

func TestCheckRefusesOutputsThatCouldNotBeRevised(t *testing.T) {
	const (
		counts   = "SELECT k, System.Timestamp() AS t, COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY k, "
		tumbling = counts + "Tumbling(minute, 1)"
	)
	for _, c := range []struct{ output, query, refusal string }{
		{"redis: {prefix: p, id: [k, t]}, provisional: 1s", tumbling + " HAVING COUNT(*) < 3", ""},
		{"redis: {prefix: p, id: [k]}", tumbling + " HAVING k <> 'x'", ""},
		{"redis: {prefix: p, id: [k]}", "SELECT k, v FROM a TIMESTAMP BY ts WHERE v > 1", ""},
		{"redis: {prefix: p, type: stream}", "SELECT k FROM a", ""},
		{"kafka: {topic: o, key: [k, t]}", counts + "Session(minute, 1, 60)", ""},
		{"redis: {prefix: p, type: stream}", "SELECT k FROM a TIMESTAMP BY ts", "can only append"},
		{"kafka: {topic: o}", tumbling, "can only append"},
		{"kafka: {topic: o, key: k}", tumbling, "must identify a row"},
		{"redis: {prefix: p, id: [k]}", tumbling + " HAVING COUNT(*) < 3", "System.Timestamp() column"},
		{"redis: {prefix: p, id: [k]}", counts + "Session(minute, 1, 60)", "System.Timestamp() column"},
		{"redis: {prefix: p, id: [n]}", tumbling, "System.Timestamp() column"},
		{"redis: {prefix: p, id: [t]}", tumbling + " HAVING COUNT(*) < 3", "of the GROUP BY"},
		{"redis: {prefix: p, id: [k]}", "SELECT k, COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY k", ""},
		{"redis: {prefix: p, id: [k, t]}", counts + "Sliding(minute, 1)", "cannot revise"},
	} {
		path := filepath.Join(t.TempDir(), "job.yaml")
		text := fmt.Sprintf("name: j\nkafka: {brokers: localhost:9092}\nredis: redis://localhost\ninputs: {a: a}\n"+
			"event_ordering: {action: revise, revise_within: 24h}\noutputs: {output: {%s}}\nquery: %s\n", c.output, c.query)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		j, err := job.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		_, err = Prepare(j)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) || CanRevise(j) != (err == nil) {
			t.Errorf("%s into %s: got %v, want %q", c.query, c.output, err, c.refusal)
		}
	}
}
