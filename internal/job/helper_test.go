package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const smallJob = `name: fleet
kafka: {brokers: [localhost:9092]}
redis: {url: "redis://localhost:6379"}
inputs: {in: {topic: events}}
outputs: {out: {redis: {prefix: p, id: [k]}}}
query: SELECT k INTO out FROM in
`

// jobWith is smallJob with the top-level keys of change replaced, which then start on its first line.
func jobWith(change string) string {
	lines := []string{change, "\n"}
	for line := range strings.Lines(smallJob) {
		if key, _, _ := strings.Cut(line, ":"); !strings.Contains("\n"+change, "\n"+key) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "")
}

func writeJob(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustLoad(t *testing.T, text string) *Job {
	t.Helper()
	job, err := Load(writeJob(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return job
}
