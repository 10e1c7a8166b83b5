package revisions

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

// stoppedOverEmptyLog runs a job until it has windows open, stops it, and deletes every record.
func stoppedOverEmptyLog(t *testing.T) *fleet.Job {
	j, _ := fleet.New(t, fleet.Settings{})
	j.Produce(j.Next(2700)...)
	ends, err := j.Kafka.Admin.ListEndOffsets(t.Context(), j.Name)
	testbed.Check(t, err)
	instance := j.Start()
	testbed.Eventually(t, func() error {
		committed, err := j.Kafka.Admin.FetchOffsets(t.Context(), j.Name)
		for partition, end := range ends[j.Name] {
			if at := committed[j.Name][partition].At; at != end.Offset {
				return fmt.Errorf("partition %d is at %d of %d", partition, at, end.Offset)
			}
		}
		return err
	})
	j.Stop(instance)
	deleted, err := j.Kafka.Admin.DeleteRecords(t.Context(), ends.Offsets())
	testbed.Check(t, err)
	testbed.Check(t, deleted.Error())
	return j
}

func TestNewOutputOverAnEmptyLogLeavesTheWindowsExact(t *testing.T) {
	t.Parallel()
	j := stoppedOverEmptyLog(t)
	j.Settings.Top = "  raw: {redis: {type: stream, prefix: raw}}\nrevision: 2"
	j.Settings.Query = fleet.Query + "\nSELECT deviceId INTO raw FROM telemetry TIMESTAMP BY ts"
	j.Save()
	j.Logged(j.Start(), "task restored")
	j.Produce(j.Next(2000)...)
	j.Finish()
}

func TestNewAggregateOverAnEmptyLogIsRefusedOrMarked(t *testing.T) {
	t.Parallel()
	j := stoppedOverEmptyLog(t)
	j.Settings.Top, j.Settings.Query = "revision: 2", strings.Replace(fleet.Query, "AS mean", "AS mean, COUNT(temperature) AS added", 1)
	j.Save()
	j.Refusal(j.Start(), `"stats: window"`, "output stats until 2026-01-01T00:00:3", "on_short_log: incomplete")
	j.Settings.Top += "\non_short_log: incomplete"
	j.Save()
	j.Logged(j.Start(), "task restored")
	j.Produce(j.Next(3000)...)
	j.Produce(j.Closing()...)
	testbed.Eventually(t, func() error {
		got, err := testbed.ReadHashes(t.Context(), j.Redis, j.Name+":")
		for key, want := range j.Expected() {
			// The cut lies in the window that ends at 30 seconds.
			has, second := got[key], want["windowEnd"][14:19]
			if has["n"] != want["n"] || has["mean"] != want["mean"] || (has["_incomplete"] != "") != (second == "00:30") || second > "00:30" && has["added"] != want["n"] {
				return fmt.Errorf("%s is %v, and its old columns should be %v", key, has, want)
			}
		}
		return err
	})
}
