package monitor

import (
	"strings"
	"testing"
	"time"
)

func TestTheDashboardShowsNotices(t *testing.T) {
	s, prepared := startServer(t, Options{}), prepareTestJob(t)
	run := &fakeRun{status: busyTask(prepared.Plan, time.Now())}
	run.status.Notices = []string{"no event has had the field kind"}
	s.Attach(prepared, noLetters{})
	s.Watch(prepared.Plan, run)
	if _, body := ask(s, "GET", "http://localhost/api/overview"); !strings.Contains(body, `"notices":["no event has had the field kind"]`) {
		t.Error(body)
	}
}
