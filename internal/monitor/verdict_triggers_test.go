package monitor

import (
	"errors"
	"slices"
	"testing"

	"tidemark/internal/job"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

// idleTriggeredJob has a trigger whose hourly runs are in those states.
func idleTriggeredJob(t *testing.T, states ...trigger.Status) *jobStatus {
	s := healthyJob(prepareTestJob(t))
	s.job.Triggers, s.tasks = []job.Trigger{{Name: "hours", AfterPrevious: true}}, nil
	state := new(trigger.State)
	for i, status := range states {
		from := value.TimeOf(noon) + value.Time(i)*value.Hour
		run := trigger.Run{ID: uint64(i + 1), Work: trigger.Work{From: from, To: from + value.Hour}, Interval: true, Status: status}
		if status == trigger.Failed {
			run.Note, run.Failures = "no such topic", 1
		}
		state.Runs = append(state.Runs, run)
	}
	s.histories = []trigger.Machine{{Definition: &trigger.Definition{Trigger: s.job.Triggers[0]}, State: state}}
	return s
}

func TestVerdictsOfATriggeredJob(t *testing.T) {
	for want, spoil := range map[string]func(*jobStatus, *trigger.State){
		"healthy: Healthy, and waiting for a trigger":                 func(*jobStatus, *trigger.State) {},
		"waiting: Starting":                                           func(s *jobStatus, _ *trigger.State) { s.run = &fakeRun{} },
		"stopped: Kafka is not answering":                             func(s *jobStatus, _ *trigger.State) { s.kafkaErr = errors.New("EOF") },
		"warning: Trigger hours is stopped":                           func(_ *jobStatus, h *trigger.State) { h.Stopped = true },
		"stopped: Trigger hours cannot look for new work: directory":  func(_ *jobStatus, h *trigger.State) { h.Problem = "directory /in: gone" },
		"waiting: Trigger hours is waiting for another run":           func(_ *jobStatus, h *trigger.State) { h.Runs[1].Note = "needs other/days" },
		"warning: Trigger hours will try run 2 again: It failed: EOF": func(_ *jobStatus, h *trigger.State) { h.Runs[1].Note, h.Runs[1].Failures = "EOF", 1 },
		"warning: Trigger hours refused its latest run":               func(_ *jobStatus, h *trigger.State) { h.Runs[1].Status = trigger.Refused },
	} {
		s := idleTriggeredJob(t, trigger.Done, trigger.Waiting)
		spoil(s, s.histories[0].State)
		expectVerdict(t, s, want)
	}
	expectVerdict(t, idleTriggeredJob(t, trigger.Failed, trigger.Waiting), "stopped: Trigger hours is stuck behind a failed run: Run 1")
}

func TestLaterRunsDoNotHideAFailure(t *testing.T) {
	s := idleTriggeredJob(t, append([]trigger.Status{trigger.Failed}, slices.Repeat([]trigger.Status{trigger.Done}, 2*shownRuns)...)...)
	expectVerdict(t, s, "stopped: Trigger hours has 1 failed run: Run 1")
	if views := runViews(s.histories); len(views) != shownRuns+1 || views[shownRuns].Note != "no such topic" {
		t.Errorf("the runs are %v", views)
	}
}
