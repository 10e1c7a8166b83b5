package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func selectFrom(t *testing.T, query, events string) string {
	path := filepath.Join(t.TempDir(), "events.json")
	if err := os.WriteFile(path, []byte(events), 0o600); err != nil {
		t.Fatal(err)
	}
	var rows strings.Builder
	if _, err := Run(t.Context(), Query{Text: query, Inputs: map[string]File{"events": {Path: path}}, Output: (&Outputs{Stdout: &rows}).Open}); err != nil {
		t.Fatal(err)
	}
	return rows.String()
}

// The second partition first shows itself several blocks into the file, between rows that leave as they are read.
func TestEventsWithoutTimesKeepTheirOrder(t *testing.T) {
	var events strings.Builder
	for n := range 60_000 {
		if n > 50_000 && n%2 == 1 {
			fmt.Fprintf(&events, `{"n":%d,"PartitionId":1}`+"\n", n)
		} else {
			fmt.Fprintf(&events, `{"n":%d}`+"\n", n)
		}
	}
	if selectFrom(t, "SELECT * FROM events", events.String()) != events.String() {
		t.Fatal("the rows are not the events, in their order")
	}
}

func TestTheTimeReplacesOnlyTheFieldThatGaveIt(t *testing.T) {
	got := selectFrom(t, "SELECT * FROM events TIMESTAMP BY ts", `{"TS":"other","ts":"2026-01-01T00:00:01Z"}`)
	if want := `{"TS":"other","ts":"2026-01-01T00:00:01.0000000Z"}` + "\n"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}
