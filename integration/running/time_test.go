package running

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

const stampLayout = "2006-01-02T15:04:05.0000000Z"

func reading(at time.Time) string {
	return fmt.Sprintf(`{"deviceId":"a","ts":%q,"temperature":20}`, at.UTC().Format(time.RFC3339Nano))
}

func oneReading(j *fleet.Job, at time.Time) testbed.Hashes {
	end := at.UTC().Add(-1).Truncate(10 * time.Second).Add(10 * time.Second).Format(stampLayout)
	return testbed.Hashes{j.Name + ":a:" + end: {"deviceId": "a", "windowEnd": end, "n": "1", "mean": "20.0"}}
}

func TestWindowClosesWhenInputGoesQuietAndPartitionsAreEmpty(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Late: "2s"})
	at := time.Now()
	record := j.Record(1, reading(at))
	record.Timestamp = at
	j.Produce(record)
	j.Start()
	j.CheckAgainst(oneReading(j, at))
}

func TestHistoryLoadedBehindAQuietAdvanceIsCalledOut(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Late: "1s"})
	instance := j.Start()
	testbed.Eventually(t, func() error {
		if status, _ := j.Command("status"); !strings.Contains(status, "running") || !strings.Contains(status, time.Now().UTC().Format("2006-01-02T")) {
			return fmt.Errorf("status: %s", status)
		}
		return nil
	})
	at := time.Now().Add(-time.Hour)
	record := j.Record(0, reading(at))
	record.Timestamp = at
	j.Produce(record)
	j.Logged(instance, "set late_arrival: none or run with --until-end")
}

func TestQuietPartitionIsNamedWhenItHoldsTime(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{})
	at := time.Now().Add(-time.Hour)
	j.Produce(j.Record(0, reading(at)), j.Record(1, reading(at)), j.Record(3, reading(at)))
	instance := j.Start()
	j.Logged(instance, `late_arrival: none","task":"all","input":"telemetry","partition":2`)
	testbed.Eventually(t, func() error {
		status, _ := j.Command("status")
		if !strings.Contains(strings.Join(strings.Fields(status), " "), "telemetry 2 all 0 0 not started (holds time back)") {
			return fmt.Errorf("status: %s", status)
		}
		return nil
	})
}

func TestStartTimeGivesCompleteResultsFromThenOn(t *testing.T) {
	t.Parallel()
	const start = "2026-01-01T00:00:30.0000000Z"
	j, _ := fleet.New(t, fleet.Settings{Top: "start: " + start})
	j.Produce(append(j.Next(6000), j.Closing()...)...)
	j.Start()
	want := j.Expected()
	maps.DeleteFunc(want, func(_ string, fields map[string]string) bool { return fields["windowEnd"] < start })
	j.CheckAgainst(want)
}

func TestProvisionalResultsShowBeforeTheWindowCloses(t *testing.T) {
	t.Parallel()
	j, _ := fleet.New(t, fleet.Settings{Output: "{redis: {prefix: NAME, id: [deviceId, windowEnd]}, provisional: 200ms}"})
	open := func() (n int) {
		hashes, err := testbed.ReadHashes(t.Context(), j.Redis, j.Name+":")
		testbed.Check(t, err)
		for _, fields := range hashes {
			if fields["_final"] == "false" {
				n++
			}
		}
		return n
	}
	instance := j.Start()
	j.Produce(j.Next(2500)...)
	j.Check()
	if open() == 0 {
		t.Fatal("no document is marked provisional")
	}
	testbed.Check(t, instance.Close())
	j.Produce(j.Next(200)...)
	j.Start()
	j.Finish()
	testbed.Eventually(t, func() error {
		if n := open(); n > 0 {
			return fmt.Errorf("%d documents are still provisional", n)
		}
		return nil
	})
}
