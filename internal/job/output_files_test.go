package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadWithFiles(t *testing.T, input, files string) (*Job, error) {
	path := filepath.Join(t.TempDir(), "job.yaml")
	text := "name: j\nkafka: k:9092\nredis: redis://r\nquery: SELECT 1\ninputs: {a: t, b: " + input + "}\noutputs: {o: {files: {" + files + "}}}"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestFilesOutputRefusals(t *testing.T) {
	for files, want := range map[string]string{
		`path: ../up`: "a folder below the url", `path: /etc`: "a folder below the url", `path: "a\\..\\b"`: "a folder below the url",
		`path: "{date}/x", date_format: ..`: "a folder below the url", `path: "{device}"`: "only {date} and {time}",
		`path: _tidemark/x`: "rows of open files", `time_format: hh`: "expected yyyy", `roll_size: 10`: "from 1KB",
		`schema: {a: float}`: "needs format: csv or parquet", `format: csv, schema: {a: int}`: "one of the types bigint, float",
	} {
		if _, err := loadWithFiles(t, "u", "url: out, "+files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", files, err, want)
		}
	}
	if _, err := loadWithFiles(t, "{topic: u, format: Parquet}", "url: out"); err == nil || !strings.Contains(err.Error(), "cannot be read from a topic") {
		t.Errorf("got %v", err)
	}
}

func TestADefinitionKeepsWhereFilesAreAndNoLogin(t *testing.T) {
	const login = `, endpoint: "https://hunter2", access_key_id: hunter2, secret_access_key: hunter2`
	load := func(url string) *Job {
		j, err := loadWithFiles(t, `{reference: {url: "s3://b/r.csv"`+login+"}}", "url: "+url+login)
		if err != nil {
			t.Fatal(err)
		}
		return j
	}
	j := load("s3://b/old")
	stored := j.Definition()
	if strings.Contains(string(stored), "hunter2") {
		t.Errorf("the login is in %s", stored)
	}
	if earlier, err := j.Under(stored); err != nil || earlier.Outputs["o"].Files.Storage != j.Outputs["o"].Files.Storage {
		t.Errorf("the earlier definition does not share the connection: %v", err)
	}
	if _, err := load("s3://b/new").Under(stored); err == nil || !strings.Contains(err.Error(), "wrote files to s3://b/old") {
		t.Errorf("open files would be left behind, and the error is %v", err)
	}
}
