package trigger

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/source"
	"tidemark/internal/source/kafka"
	"tidemark/internal/value"
)

// look lets ten seconds pass and gives the new runs, as "CAUSE FILE".
func (b *bench) look(w watcher) (causes []string) {
	b.Helper()
	b.Now += 10 * value.Second
	record, err := w.look(b.Context(), b.State, b.Now)
	must(b.T, err)
	before := len(b.Runs)
	record(b.Machine)
	record(b.Machine) // as after a lost reply
	for _, r := range b.Runs[before:] {
		causes = append(causes, strings.TrimSpace(r.Cause+" "+r.File))
	}
	return causes
}

func TestFilesFireOnceTheyAreComplete(t *testing.T) {
	dir := t.TempDir()
	b := newBench(t, "2026-03-01", fmt.Sprintf("type: storage, directory: %q, prefix: in/a, suffix: .csv, on: [created, deleted], input: in", dir))
	write := func(name, text string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	f := newFolder(b.Definition)
	expect := func(want ...string) {
		t.Helper()
		if got := b.look(f); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("fired %q, want %q", got, want)
		}
	}
	for _, name := range []string{"in/a/1.CSV", "in/b.csv", "out/a.csv", "in/a.json", "in/a/.2.csv", "in/a/_temporary/3.csv"} {
		write(name, "k\n")
	}
	write("in/a-empty.csv", "")
	expect()
	write("in/a/1.CSV", "k\n1\n")
	expect()
	expect("created in/a/1.CSV")
	f = newFolder(b.Definition)
	expect()
	expect()
	write("in/a/1.CSV", "k\n1\n2\n")
	expect()
	expect("created in/a/1.CSV")
	must(t, os.Remove(filepath.Join(dir, "in/a/1.CSV")))
	expect()
	expect(`deleted "in/a/1.CSV"`)
	expect()

	must(t, os.RemoveAll(dir))
	if _, err := f.look(t.Context(), b.State, b.Now+value.Hour); err == nil || !strings.Contains(err.Error(), dir) {
		t.Fatalf("a missing directory gave %v", err)
	}
}

func TestRecordsWaitForRoomAndLossesShow(t *testing.T) {
	_, cluster := kafkatest.StartAndConnect(t, kfake.SeedTopics(2, "e"))
	client := kafkatest.Client(t, cluster)
	b := newBench(t, "2026-03-01", "type: event, topic: e, when: n > 0, from_field: a, to_field: b")
	reader := &topic{definition: b.Definition, logger: kafkatest.Silent, newLog: func() source.Log {
		return kafka.NewLog([]kafka.Input{{Cluster: cluster, Topic: "e"}}, kafkatest.Silent)
	}}
	defer reader.close()
	ctx, cancel := context.WithTimeout(t.Context(), kafkatest.Patience)
	defer cancel()
	readUntil := func(runs uint64) {
		for b.LastID < runs {
			must(t, ctx.Err())
			b.look(reader)
		}
	}
	const good = `{"n": 1, "a": "2026-01-01", "b": "2026-01-02"}`
	kafkatest.Produce(t, client, "e", 1, good) // from before the trigger's time
	b.look(reader)
	kafkatest.Produce(t, client, "e", 1, `{"n": 0}`, "{", `{"n": 1, "a": "yesterday"}`)
	for range maxOpen + 5 {
		kafkatest.Produce(t, client, "e", 1, good)
	}
	readUntil(maxOpen + 1)
	if first := b.Runs[0]; first.Status != Refused || first.Cause != "partition 1 offset 3" || b.Unreadable != 1 || b.room() != 0 {
		t.Fatalf("first run %+v, %d unreadable, room for %d", first, b.Unreadable, b.room())
	}

	b.Runs = nil
	reader.close() // or it may have fetched the records before they go
	_, err := cluster.Admin().DeleteRecords(ctx, kadm.Offsets{"e": {1: {Topic: "e", Partition: 1, At: b.Offsets[1] + 2}}})
	must(t, err)
	readUntil(maxOpen + 5)
	if !strings.Contains(b.Runs[0].Note, "deleted unread") || b.Count(Waiting) != 3 {
		t.Fatalf("after a loss of two records: %+v", b.Runs)
	}
}
