package monitor

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/task"
)

type revisedRun struct {
	fakeRun
	revision app.RevisionStatus
}

func (r *revisedRun) Revision() app.RevisionStatus { return r.revision }

func TestSupersededInstanceIsUnready(t *testing.T) {
	s, run, _ := watchedServer(t)
	s.MarkReady()
	s.Watch(s.current().plan, &revisedRun{*run, app.RevisionStatus{Own: 1, Running: 2}})
	if code, body := ask(s, "GET", "/readyz"); code != http.StatusServiceUnavailable || !strings.Contains(body, "Revision 2 has taken over") {
		t.Errorf("%d %s", code, body)
	}
}

func TestVerdictTellsOfRevisions(t *testing.T) {
	for want, revision := range map[string]app.RevisionStatus{
		"deploy its query with `revision: 4`":                {Own: 2, Running: 3},
		"1,000 of 4,000 records read, about 1m30s left":      {Own: 2, Running: 1, Rebuild: &task.Progress{Revision: 2, Read: 1000, Total: 4000, Left: 90 * time.Second}},
		"Revision 2 is waiting to take over: partition 3 of": {Own: 2, Running: 1, Rebuild: &task.Progress{Revision: 2, Waiting: "partition 3 of input a"}},
	} {
		s := &jobStatus{target: &target{run: &revisedRun{revision: revision}}}
		if found := s.findRevision(); found == nil || !strings.Contains(found.Detail, want) {
			t.Errorf("%+v gives %+v, want %q", revision, found, want)
		}
	}
	s := &jobStatus{target: &target{run: &revisedRun{revision: app.RevisionStatus{Own: 2, Running: 2}}}}
	if found := s.findRevision(); found != nil {
		t.Errorf("the revision that stands gives %+v", found)
	}
}
