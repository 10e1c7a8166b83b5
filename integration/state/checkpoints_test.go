package state

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func TestCheckpointsInObjectStorageSurviveAFreezeAndAKill(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *testbed.ObjectServer{"s3": testbed.S3, "azure": testbed.Azurite} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			j, _ := fleet.New(t, fleet.Settings{Appends: true})
			j.Stop(work(j))
			j.Settings.Top = fmt.Sprintf("state: {checkpoints: {url: %s/state, %s}}", server.Options.URL, server.Settings)
			j.Save()
			j.Stop(work(j))
			if chunksInRedis(t, j) {
				t.Error("Redis still holds segments")
			}

			p := work(j)
			testbed.Check(t, server.Signal(syscall.SIGSTOP))
			stop := j.Load()
			for frozen := time.Now(); time.Since(frozen) < 3*time.Second; { // longer than the checkpoint interval
				j.Progress()
			}
			stop()
			testbed.Check(t, p.Close())
			testbed.Check(t, server.Signal(syscall.SIGCONT))
			awaitGone(t, j)

			succeed(t, j, savepoint(t, j, "save", server.Options.URL+"/savepoints/first"))
			moveRedis(t, j)
			succeed(t, j, savepoint(t, j, "load", server.Options.URL+"/savepoints/first"))
			p = j.Start()
			j.Finish()

			j.Stop(p)
			testbed.Check(t, server.Close())
			j.Refusal(j.Start(), "state.checkpoints", "connection refused")
		})
	}
}

func TestALostSegmentStopsTheJobUntilASavepointIsLoaded(t *testing.T) {
	t.Parallel()
	file, dir := filepath.Join(t.TempDir(), "savepoint"), t.TempDir()
	j, _ := fleet.New(t, fleet.Settings{Appends: true, Top: "state: {checkpoints: " + dir + "}"})
	j.Stop(work(j))
	succeed(t, j, savepoint(t, j, "save", file))
	j.Stop(work(j))
	testbed.Check(t, os.RemoveAll(dir))
	j.Refusal(j.Start(), "is missing", "savepoint load --replace")
	succeed(t, j, savepoint(t, j, "load", file, "--replace"))
	j.Start()
	j.Finish()
}

func TestStatePastHalfOfRedisStopsTheJobAndTheAdviceWorks(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{Args: []string{"--maxmemory", "8mb"}})
	if server.Embedded() {
		t.Skip("miniredis has no maxmemory")
	}
	j := fleet.On(t, testbed.SharedKafka(t), server.Client, fleet.Settings{
		Redis: fmt.Sprintf("{url: %q}", server.URL()),
		Query: "SELECT 'all' AS deviceId, 'once' AS windowEnd, COUNT(DISTINCT id) AS n INTO stats FROM telemetry TIMESTAMP BY ts WHERE id IS NOT NULL GROUP BY TumblingWindow(second, 10)",
	})
	const ids = 10_000
	at, noise := time.Now().Add(-time.Hour).Truncate(time.Minute).Add(time.Second), rand.NewChaCha8([32]byte{})
	var records []*kgo.Record
	for i := range ids {
		var id [600]byte
		_, _ = noise.Read(id[:])
		records = append(records, j.Record(i%4, fmt.Sprintf(`{"id": "%x", "ts": %q}`, id, at.Format(time.RFC3339))))
	}
	j.Produce(records...)
	j.Refusal(j.Start(), "over half of the 8.0 MB", `step "stats: window" holds the most`, "state: {checkpoints: URL}")

	j.Settings.Top = "state: {checkpoints: " + t.TempDir() + "}"
	j.Save()
	j.BeginAt(at)
	p := j.Start()
	testbed.Eventually(t, func() error {
		if size, _ := server.Client.HGet(t.Context(), fmt.Sprintf("tidemark:%s:{%[1]s/all}:head", j.Name), "size").Int(); size < 4<<20 {
			return fmt.Errorf("the checkpoint has %d bytes", size)
		}
		return nil
	})
	j.Stop(p)
	j.Start()
	j.Produce(j.Closing()...)
	j.CheckAgainst(testbed.Hashes{j.Name + ":all:once": {"deviceId": "all", "windowEnd": "once", "n": fmt.Sprint(ids)}})
}
