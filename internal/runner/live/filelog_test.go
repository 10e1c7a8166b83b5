package live

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/source"
	"tidemark/internal/source/kafka"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

func TestFileLogGivesAnyLaneFromAnyOffset(t *testing.T) {
	const events, resumeAt = 30_000, 20_000
	var text strings.Builder
	var offset int64
	for n := range events {
		if n == resumeAt {
			offset = int64(text.Len())
		}
		fmt.Fprintf(&text, `{"n": %d, "PartitionId": %d}`+"\n", n, n%2)
	}
	path := filepath.Join(t.TempDir(), "events.jsonl")
	kafkatest.Check(t, os.WriteFile(path, []byte(text.String()), 0o600))
	info, err := os.Stat(path)
	kafkatest.Check(t, err)
	log := newFileLog(source.File{Path: path, Paths: [][]string{{"n"}}, Width: 1}, trigger.FileVersion(info), []kafka.Input{{}}, kafkatest.Silent)
	defer log.Close()
	lanes, err := log.Lanes(t.Context())
	if err != nil || len(lanes) != 2 {
		t.Fatalf("lanes %v: %v", lanes, err)
	}
	log.Open(lanes[0], 0, "")
	log.Open(lanes[1], offset, "")
	for lane, want := range map[value.Lane]int64{lanes[0]: 0, lanes[1]: resumeAt + 1} {
		for last := false; !last; {
			chunk, err := log.Next(t.Context(), []value.Lane{lane}, time.Minute)
			kafkatest.Check(t, err)
			for _, got := range chunk.Events.Values {
				if got.Bigint() != want {
					t.Fatalf("partition %d gave %s, want %d", lane.Partition, got, want)
				}
				want += 2
			}
			last = chunk.Last
			release(chunk)
		}
		if want < events {
			t.Fatalf("partition %d ended before %d", lane.Partition, want)
		}
	}

	kafkatest.Check(t, os.WriteFile(path, []byte("{}"), 0o600))
	if _, err := log.Lanes(t.Context()); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Fatalf("a changed file gave %v", err)
	}
}
