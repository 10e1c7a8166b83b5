package monitor

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"tidemark/internal/monitor/letters"
	"tidemark/internal/trigger"
)

// findTriggerTrouble gives the gravest finding of any trigger.
func (s *jobStatus) findTriggerTrouble() *verdict {
	for _, find := range []func(trigger.Machine) *verdict{findUnreadable, findFailedRuns, findStoppedTrigger, findDelayedRun} {
		for _, history := range s.histories {
			if found := find(history); found != nil {
				found.Title, found.Detail = "Trigger "+history.Definition.Name+" "+found.Title, letters.Printable(found.Detail)
				return found
			}
		}
	}
	return nil
}

func findUnreadable(h trigger.Machine) *verdict {
	// A stopped trigger no longer looks, so its problem may be over.
	if h.Problem == "" || h.Stopped {
		return nil
	}
	return &verdict{stopped, "cannot look for new work", h.Problem + ". It keeps trying."}
}

// findFailedRuns counts every failure in the history: a later success does not write the results that it left out.
func findFailedRuns(h trigger.Machine) *verdict {
	failed := firstRun(h, func(run trigger.Run) bool { return run.Status == trigger.Failed })
	if failed == nil {
		return nil
	}
	detail := fmt.Sprintf("Run %d, over %s, failed: %s. Remove the cause, then run `processor trigger JOB.yaml %s --rerun %[1]d`.",
		failed.ID, failed.Covering(), failed.Note, h.Definition.Name)
	for _, run := range h.Runs {
		waits := run.Status == trigger.Waiting && run.Interval && h.Definition.AfterPrevious
		if waits && failed.Interval && run.From == failed.To {
			return &verdict{stopped, "is stuck behind a failed run", detail}
		}
	}
	return &verdict{stopped, "has " + english.Plural(h.Count(trigger.Failed), "failed run", ""), detail}
}

func findStoppedTrigger(h trigger.Machine) *verdict {
	if !h.Stopped {
		return nil
	}
	return &verdict{warning, "is stopped", fmt.Sprintf("It starts no run until `processor trigger JOB.yaml %s --start`.", h.Definition.Name)}
}

// findDelayedRun reads the note of a waiting run, which is its last error or what it depends on.
func findDelayedRun(h trigger.Machine) *verdict {
	run := firstRun(h, func(run trigger.Run) bool { return run.Status == trigger.Waiting })
	switch n := len(h.Runs); {
	case run != nil && run.Note != "" && run.Failures > 0:
		return &verdict{warning, fmt.Sprintf("will try run %d again", run.ID), "It failed: " + run.Note + "."}
	case n > 0 && h.Runs[n-1].Status == trigger.Refused:
		return &verdict{warning, "refused its latest run", h.Runs[n-1].Note + "."}
	case run != nil && run.Note != "" && h.Count(trigger.Running) == 0:
		return &verdict{waiting, "is waiting for another run", fmt.Sprintf("Run %d, over %s, %s.", run.ID, run.Covering(), run.Note)}
	}
	return nil
}

func firstRun(h trigger.Machine, test func(trigger.Run) bool) *trigger.Run {
	if i := slices.IndexFunc(h.Runs, test); i >= 0 {
		return &h.Runs[i]
	}
	return nil
}

func (s *jobStatus) findNoRun() *verdict {
	if len(s.tasks) > 0 {
		return nil
	}
	return &verdict{healthy, "Healthy, and waiting for a trigger", "No run is under way." + s.pastLosses()}
}
