package state

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
	"tidemark/internal/disk"
)

// The damage is in the middle of the segments, which a restore does not read.
func TestANewOwnerFetchesASpilledStateWhileItRuns(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j, _ := fleet.New(t, fleet.Settings{
		Top: fmt.Sprintf("memory: 150MB\nstate: {checkpoints: %s, directory: %s}", dir, diskDirectory(t)),
		Query: `WITH seen AS (SELECT LAG(1) OVER (PARTITION BY REPLICATE(id, 500) LIMIT DURATION(hour, 1)) AS again FROM telemetry TIMESTAMP BY ts WHERE id IS NOT NULL)
			SELECT 'all' AS deviceId, 'once' AS windowEnd, COUNT(again) AS n INTO stats FROM seen GROUP BY TumblingWindow(second, 10)`,
	})
	const ids = 20_000
	at := time.Now().Add(-time.Hour).Truncate(time.Minute)
	produce := func(after time.Duration, count, stride int) {
		var records []*kgo.Record
		for i := range count {
			records = append(records, j.Record(i%4, fmt.Sprintf(`{"id": "id-%06d", "ts": %q}`, i*stride, at.Add(after).Format(time.RFC3339))))
		}
		j.Produce(records...)
	}
	produce(time.Second, ids, 1)
	produce(9*time.Second, 4, ids) // these move the watermark, and one is a repeat
	p := j.Start()
	testbed.Eventually(t, func() error {
		if lags, err := j.Kafka.Admin.Lag(t.Context(), j.Name); err != nil || len(lags[j.Name].Lag) == 0 || lags[j.Name].Lag.Total() > 0 {
			return fmt.Errorf("no checkpoint covers the input: %w", err)
		}
		return nil
	})
	j.Stop(p)

	names, _ := filepath.Glob(filepath.Join(dir, j.Name, "*", "*", "*"))
	framed := map[string][]byte{}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if testbed.Check(t, err); len(data) > 200 && data[0] == 0x50 {
			framed[name], data = data, slices.Clone(data)
			data[len(data)/2]++
			testbed.Check(t, os.WriteFile(name, data, 0o600))
		}
	}
	j.Refusal(j.Start(), "is damaged", "put that back")
	for name := range framed {
		testbed.Check(t, os.Remove(name))
	}
	j.Refusal(j.Start(), "is missing", "put that back")
	for name, data := range framed {
		testbed.Check(t, os.WriteFile(name, data, 0o600))
	}

	produce(10*time.Second, ids/100-1, 100)
	j.BeginAt(at.Add(10 * time.Second))
	j.Produce(j.Closing()...)
	j.Start()
	j.CheckAgainst(testbed.Hashes{j.Name + ":all:once": {"deviceId": "all", "windowEnd": "once", "n": fmt.Sprint(ids / 100)}})
}

// diskDirectory skips the test where the temporary directory is in memory.
func diskDirectory(t *testing.T) string {
	dir := t.TempDir()
	if _, err := disk.NewPool(disk.Options{Directory: dir}, 0); err != nil {
		t.Skip(err)
	}
	return dir
}
