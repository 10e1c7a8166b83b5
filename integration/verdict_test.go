package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

// awaitBoth waits until the dashboard and `status` both say something.
func (j *watchedJob) awaitBoth(in watchedInstance, want string) {
	j.t.Helper()
	in.awaitText("/api/overview", want)
	testbed.Eventually(j.t, func() error {
		if status := j.command("status", j.path); !strings.Contains(status, want) {
			return fmt.Errorf("status lacks %q:\n%s", want, status)
		}
		return nil
	})
}

func TestDashboardStatusAndAdviseAgree(t *testing.T) {
	j := newWatchedJob(t, "verdict-advice", "event_ordering: {out_of_order: 5s, late_arrival: 1m}\n")
	var records []*kgo.Record
	now := time.Now()
	for i := range 1000 {
		behind := time.Duration(0)
		if i >= 970 {
			behind = 100 * time.Second
		} else if i >= 900 {
			behind = 20 * time.Second
		}
		records = append(records, j.record(0, `"a"`, now.Add(-behind), now))
	}
	testbed.Check(t, j.kafka.Produce(t.Context(), records...))
	in := startWatched(t, nil, "run", j.path)
	in.awaitText("/api/overview", "Of 1,000 events, the current settings gave 100 a later time and dropped 0: 10.0% in all.")
	in.awaitText("/api/overview", "out_of_order: 2m")
	if advised := j.command("advise", j.path); !strings.Contains(advised, "out_of_order: 2m") {
		t.Error(advised)
	}
	j.awaitBoth(in, "Events given a later time so far: 100 of 1,000 (10.0%).")
}

func TestANoticeShowsInThePageTheLogAndStatus(t *testing.T) {
	const notice = "no event of input events has had"
	j := newWatchedJob(t, "verdict-notice", watchedOrdering)
	event := fmt.Sprintf(`{"devise":"a","ts":%q}`, time.Now().UTC().Format(time.RFC3339))
	var records []*kgo.Record
	for range 1500 {
		records = append(records, &kgo.Record{Topic: j.name, Value: []byte(event)})
	}
	testbed.Check(t, j.kafka.Produce(t.Context(), records...))
	in := startWatched(t, nil, "run", j.path)
	j.awaitBoth(in, notice)
	testbed.Check(t, in.WaitForLog(t.Context(), notice))
}

func TestAFullRedisIsNamed(t *testing.T) {
	j := newWatchedJob(t, "verdict-full", watchedOrdering)
	in := startWatched(t, nil, "run", j.path)
	j.awaitBoth(in, "No events are arriving")
	if err := j.redis.Client.ConfigSet(t.Context(), "maxmemory", "1").Err(); err != nil {
		t.Skip("needs a real Redis: ", err)
	}
	j.awaitBoth(in, "Redis is full")
}

func TestATriggeredJobKeepsItsRowsAndNamesItsTrouble(t *testing.T) {
	start, directory := time.Now().Add(-24*time.Hour).Truncate(time.Hour).UTC(), filepath.Join(t.TempDir(), "in")
	testbed.Check(t, os.Mkdir(directory, 0o700))
	j := newWatchedJob(t, "verdict-triggered", watchedOrdering+fmt.Sprintf(`triggers:
  hours: {type: tumbling, every: 1h, start: %q, end: %q}
  files: {type: storage, directory: %q, poll: 1s}
`, start.Format(time.RFC3339), start.Add(5*time.Hour).Format(time.RFC3339), directory))
	for hour := range 5 {
		at := start.Add(time.Duration(hour)*time.Hour + time.Minute)
		testbed.Check(t, j.kafka.Produce(t.Context(), j.record(0, `"a"`, at, at), j.record(1, `"b"`, at, at)))
	}
	in := startWatched(t, nil, "run", j.path)
	in.awaitText("/api/overview", `"written":10,"rows":[{`)
	j.awaitBoth(in, "Healthy, and waiting for a trigger")
	in.awaitText("/api/overview", `"written":10,"rows":[{`)

	j.command("trigger", j.path, "hours", "--stop")
	j.awaitBoth(in, "Trigger hours is stopped")
	testbed.Check(t, os.Remove(directory))
	j.awaitBoth(in, "Trigger files cannot look for new work")
}
