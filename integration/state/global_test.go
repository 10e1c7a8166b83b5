package state

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// The advice of `check` for steps that need different keys, as docs/scaling.md gives it.
func TestTwoJobsChainedThroughATopicSpreadTwoKeys(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Top: "repartition: 2", Query: "SELECT n AS deviceId, System.Timestamp() AS windowEnd, COUNT(*) AS devices INTO stats FROM (" +
		"SELECT COUNT(*) AS n FROM telemetry TIMESTAMP BY ts GROUP BY deviceId, TumblingWindow(second, 10)) GROUP BY n, TumblingWindow(second, 10)"})
	j.Refusal(j.Start(), "shares no key", "two jobs")

	j.Settings.Query, j.Settings.Appends = "", true
	testbed.Check(t, j.Kafka.CreateTopic(t.Context(), j.Name+"-out", 2))
	j.Save()
	second := filepath.Join(t.TempDir(), "second.yaml")
	testbed.Check(t, os.WriteFile(second, fmt.Appendf(nil, `name: second-%[1]s
kafka: {brokers: %q}
redis: %s
repartition: 2
inputs: {counts: {topic: %[1]s-out}}
event_ordering: {late_arrival: none, action: revise, revise_within: 24h}
outputs: {histogram: {redis: {prefix: histogram, id: [n, t]}}}
query: SELECT n, System.Timestamp() AS t, COUNT(*) AS devices FROM counts TIMESTAMP BY windowEnd GROUP BY n, TumblingWindow(second, 10)
`, j.Name, j.Kafka.Addr, j.Settings.Redis), 0o600))
	testbed.Processor(t, nil, "run", second, "--listen", "127.0.0.1:0")
	j.Start()
	j.Produce(j.Next(5000)...)
	j.Produce(j.Closing()...)
	want := map[string]int{}
	for _, row := range j.Expected() {
		want["histogram:"+row["n"]+":"+row["windowEnd"]]++
	}
	j.BeginAt(time.Date(2026, 1, 1, 1, 0, 0, 0, time.UTC)) // later windows close the second job's
	j.Produce(j.Next(2000)...)
	j.Finish()
	testbed.Eventually(t, func() error {
		got, err := testbed.ReadHashes(t.Context(), j.Redis, "histogram:")
		for key, devices := range want {
			if got[key]["devices"] != strconv.Itoa(devices) {
				return fmt.Errorf("%s is %v, and should count %d", key, got[key], devices)
			}
		}
		return err
	})
}

func TestAGlobalStepIsAddedKeptAndRemovedByRevisions(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, shapes["repartitioned"])
	for i, query := range []string{"", fleet.RankedQuery, fleet.RankedQuery, ""} {
		j.Settings.Query, j.Settings.Top = query, fmt.Sprintf("repartition: 2\nrevision: %d", i+1)
		j.Save()
		if p := work(j); i == 1 {
			testbed.Check(t, p.Close())
			awaitGone(t, j)
		} else {
			j.Stop(p)
		}
	}
	j.Start()
	j.Finish()
}
