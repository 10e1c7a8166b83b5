package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"tidemark/internal/revision"
	"tidemark/internal/task"
)

// Diff says what would become of the stored job under this job file. It changes nothing.
func (in *Instance) Diff(ctx context.Context) (string, error) {
	standing, err := task.ReadStanding(ctx, in.store)
	if err != nil {
		return "", err
	}
	survey, err := in.takeover(func(task.Progress) {}).Survey(ctx)
	if err != nil {
		return "", err
	}
	if survey == nil {
		return fmt.Sprintf("Job %s has no state, so it starts afresh under any job file.\n", in.Job.Name), nil
	}
	var b strings.Builder
	fmt.Fprintf(&b, "Job %s is at revision %d. Under this job file:\n%s\n", in.Job.Name, standing.Revision, survey.Change)
	switch {
	case len(survey.Change.Needs()) == 0:
		b.WriteString("Nothing is rebuilt, so the log is not read again.\n")
	case !survey.Known:
		b.WriteString("Some task has no checkpoint yet, so it is not known how much of the log a rebuild reads.\n")
	case len(survey.Short) == 0:
		fmt.Fprintf(&b, "A rebuild reads about %s records, and the log has them.\n", humanize.Comma(survey.Records))
	default:
		fmt.Fprintf(&b, "A rebuild reads about %s records.\n", humanize.Comma(survey.Records))
	}
	err = task.CheckState(ctx, in.store, in.spec)
	if err != nil && !errors.Is(err, task.ErrOtherQuery) {
		return "", err
	}
	otherState := err != nil || survey.Change.KeysMoved
	old, err := in.preparedUnder(standing.Definition)
	if err != nil {
		return "", err
	}
	needs := needOf(otherState, old, in.Prepared)
	if refusal := survey.Refusal(in.spec.AllowIncomplete); refusal != nil && (needs == needsRevision || in.spec.Revision > standing.Revision) {
		fmt.Fprintf(&b, "A new revision would be refused: %v.\n", refusal)
	} else if shortage := survey.Shortage(); shortage != "" && refusal == nil {
		fmt.Fprintf(&b, "Rows will be marked _incomplete: %s.\n", shortage)
	}
	if notice := in.startNotice(standing); notice != "" {
		b.WriteString(notice + ".\n")
	}
	return b.String() + revisionAdvice(standing.Revision, in.spec.Revision, needs), nil
}

func (in *Instance) preparedUnder(definition []byte) (*Prepared, error) {
	j, err := in.Job.Under(definition)
	if err != nil {
		return nil, err
	}
	return Prepare(j)
}

func compare(old, next *Prepared) *revision.Change {
	return revision.Compare(task.SideOf(old.spec(), old.Plan, 0), task.SideOf(next.spec(), next.Plan, 0), revision.Facts{})
}

// DiffFiles compares two job files, with no server.
func DiffFiles(old, next *Prepared) string {
	change := compare(old, next)
	text := fmt.Sprintf("From revision %d of job %s:\n%s\n", old.spec().Revision, old.Job.Name, change)
	needs := needOf(!task.SameState(old.Plan, next.Plan), old, next)
	if obstacle := change.Obstacle(); obstacle != nil && (needs == needsRevision || next.spec().Revision > old.spec().Revision) {
		text += fmt.Sprintf("A new revision would be refused: %v.\n", obstacle)
	}
	return text + revisionAdvice(old.spec().Revision, next.spec().Revision, needs)
}

// need says whether an edit can be taken under the same revision.
type need uint8

const (
	needsNothing need = iota
	needsStop         // it removes or redirects an output, which old and new instances cannot do side by side
	needsRevision
)

func needOf(otherState bool, old, next *Prepared) need {
	if otherState || compare(old, next).Rewrites() {
		return needsRevision
	}
	before, after := old.destinations(), next.destinations()
	if slices.ContainsFunc(slices.Collect(maps.Keys(before)), func(name string) bool { return before[name] != after[name] }) {
		return needsStop
	}
	return needsNothing
}

func revisionAdvice(running, own int, needs need) string {
	line := fmt.Sprintf("put this line in the job file:\n\n  revision: %d\n", running+1)
	switch {
	case own > running:
		return fmt.Sprintf("Revision %d takes over when it is deployed.\n", own)
	case own < running:
		return fmt.Sprintf("The job file has revision %d, which is superseded. To run it, %s", own, line)
	case needs == needsRevision:
		return "To make this change, " + line
	case needs == needsStop:
		return "This removes or redirects an output. Stop every instance first or, for a rolling deploy, " + line
	default:
		return "This needs no new revision.\n"
	}
}
