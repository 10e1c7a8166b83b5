package app

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/record"
	filesource "tidemark/internal/source/file"
	"tidemark/internal/source/kafka"
	"tidemark/internal/trigger"
)

func TestFileLogGivesAnyPartitionFromAnyOffset(t *testing.T) {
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
	log := newFileLog(filesource.File{Path: path, Paths: [][]string{{"n"}}, Width: 1}, trigger.FileVersion(info), []kafka.Input{{}}, kafkatest.Silent)
	defer log.Close()
	partitions, err := log.Partitions(t.Context())
	if err != nil || len(partitions) != 2 {
		t.Fatalf("lanes %v: %v", partitions, err)
	}
	log.Open(partitions[0], 0, "")
	log.Open(partitions[1], offset, "")
	for partition, want := range map[record.InputPartition]int64{partitions[0]: 0, partitions[1]: resumeAt + 1} {
		for last := false; !last; {
			chunk, err := log.Next(t.Context(), []record.InputPartition{partition}, time.Minute)
			kafkatest.Check(t, err)
			for _, got := range chunk.Events.Values {
				if got.Bigint() != want {
					t.Fatalf("partition %d gave %s, want %d", partition.Partition, got, want)
				}
				want += 2
			}
			last = chunk.Last
			release(chunk)
		}
		if want < events {
			t.Fatalf("partition %d ended before %d", partition.Partition, want)
		}
	}

	kafkatest.Check(t, os.WriteFile(path, []byte("{}"), 0o600))
	if _, err := log.Partitions(t.Context()); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Fatalf("a changed file gave %v", err)
	}
}
