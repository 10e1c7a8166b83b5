package file

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/format"
	"tidemark/internal/value"
)

func TestReadReference(t *testing.T) {
	const rows = `[{"id":"1"} {"id":"2"}]`
	for _, c := range []struct{ name, contents, want string }{
		{"a.json", `[{"id":"1"},{"id":"2"},]`, rows},
		{"a.json.gz", gzipped(t, `{"id":"1"}{"id":"2"}`), rows},
		{"a.csv", "id\r\n1\r\n\r\n2", rows},
		{"a.json", "[{\"id\":1},\n{\"id\":2}", `a.json:2: JSON: the array of events has no closing "]"`},
		{"a.json", "{\"id\":1}\n\n{\"id\":", "a.json:3: JSON: expected a value but the text ends"},
		{"a.csv", "id,zone\n1,a\n2", "a.csv:3: CSV: the row has 1 cells"},
		{"a.csv", "", "a.csv is empty"},
	} {
		got, err := ReadReference(t.Context(), nil, writeFile(t, c.name, c.contents), format.Options{})
		if printed := fmt.Sprint(got, err); !strings.Contains(printed, c.want) || (err == nil) != (c.want == rows) {
			t.Errorf("%q gave %s", c.contents, printed)
		}
	}
}

func TestListSnapshots(t *testing.T) {
	root := filepath.Join(t.TempDir(), "data[1]")
	for _, name := range []string{"02.01.2026/10-30", "02.01.2026/09-00", "31.12.2025/23-59", "30.02.2026/00-00", "a.b.c/00-00"} {
		path := filepath.Join(root, name+".csv")
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, nil, 0o600) != nil {
			t.Fatal(path, err)
		}
	}
	snapshots, err := ListSnapshots(t.Context(), nil, root+"/{date}/{time}.csv", "DD.MM.YYYY", "")
	var got []string
	for _, snapshot := range snapshots {
		got = append(got, snapshot.From.String()[:16]+" "+filepath.Base(snapshot.Path))
	}
	if want := "[2025-12-31T23:59 23-59.csv 2026-01-02T09:00 09-00.csv 2026-01-02T10:30 10-30.csv]"; err != nil || fmt.Sprint(got) != want {
		t.Error(got, err)
	}
	if plain, err := ListSnapshots(t.Context(), nil, "a.csv", "", ""); err != nil || plain[0] != (SnapshotFile{Path: "a.csv", From: value.Beginning}) {
		t.Error(plain, err)
	}
	if _, err := ListSnapshots(t.Context(), nil, "{time}.csv", "", ""); err == nil {
		t.Error("a time with no date was accepted")
	}
}
