package job

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSaveQueryLeavesTheRestOfTheFileAlone(t *testing.T) {
	const (
		head  = "# A job.\nname:   edited  # spaced\nkafka: localhost:9092\n\n"
		tail  = "redis: {url: \"${UNSET_URL:-redis://localhost}\"}\ninputs: {in: in}\noutputs:\n    out: stdout\n"
		query = "SELECT '${X}: #' AS a\n\n  FROM in"
		block = "query: |\n  SELECT '${X}: #' AS a\n\n    FROM in\n"
	)
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, c := range map[string]struct{ before, query, after string }{
		"a block": {head + "query: |\n  SELECT 1\n\n  FROM in\n\n# Servers.\n" + tail, query, head + block + "\n# Servers.\n" + tail},
		"its indent and comment": {
			head + "Query: |- # mine\n    SELECT 1\n    # in the query\n  # after it\n" + tail, "SELECT 2",
			head + "Query: | # mine\n    SELECT 2\n  # after it\n" + tail,
		},
		"one line":          {head + "query: SELECT 1 FROM in # short\n" + tail, "SELECT 2", head + "query: | # short\n  SELECT 2\n" + tail},
		"quoted":            {head + "query: \"SELECT 1\n  FROM in\"\n" + tail, query, head + block + tail},
		"last, unended":     {head + tail + "query: >\n  SELECT 1", query, head + tail + block},
		"before an end":     {"---\n" + head + tail + "query: SELECT 1\n...\n", query, "---\n" + head + tail + block + "...\n"},
		"CRLF":              {crlf(head + "query: |\n  SELECT 1\n" + tail), query, crlf(head + block + tail)},
		"a leading space":   {head + "query: SELECT 1\n" + tail, "\n SELECT 2\nFROM in\n\n", head + "query: |2\n\n   SELECT 2\n  FROM in\n" + tail},
		"YAML in the query": {head + "query: SELECT 1\n" + tail, "SELECT 2\n---\nname: other", head + "query: |\n  SELECT 2\n  ---\n  name: other\n" + tail},
		"one flow mapping":  {`{name: a, kafka: "k:1", redis: "redis://r", inputs: {in: in}, outputs: {out: stdout}, query: SELECT 1}`, query, ""},
		"a used anchor":     {head + "query: &q SELECT 1\nx-copy: *q\n" + tail, query, ""},
		"a line separator":  {head + "query: SELECT 1\n" + tail, "SELECT 2\u2028name: other", ""},
		"nothing":           {head + "query: SELECT 1\n" + tail, " \n", ""},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "job.yaml")
			err := saveOver(t, path, c.before, c.query)
			if (err != nil) != (c.after == "") {
				t.Errorf("saving gave %v", err)
			}
			if err != nil {
				c.after = c.before
			}
			if got, _ := os.ReadFile(path); string(got) != c.after {
				t.Errorf("got:\n%s\nwant:\n%s", got, c.after)
			}
		})
	}
	t.Run("a linked query_file", func(t *testing.T) {
		dir, text := t.TempDir(), head+"query_file: link.sql\n"+tail
		target := filepath.Join(dir, "query.sql")
		if err := os.WriteFile(target, []byte("SELECT 1\r\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chmod(target, 0o640); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(target, filepath.Join(dir, "link.sql")); err != nil {
			t.Fatal(err)
		}
		err := saveOver(t, filepath.Join(dir, "job.yaml"), text, query)
		saved, _ := os.ReadFile(target)
		kept, _ := os.ReadFile(filepath.Join(dir, "job.yaml"))
		if info, _ := os.Stat(target); err != nil || string(saved) != crlf(query+"\n") || string(kept) != text || info.Mode() != 0o640 {
			t.Errorf("%v: the query is %q with mode %v, and the job is %q", err, saved, info.Mode(), kept)
		}
	})
}

func saveOver(t *testing.T, path, text, query string) error {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	j, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return j.SaveQuery(query)
}
