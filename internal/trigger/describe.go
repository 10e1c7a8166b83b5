package trigger

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"tidemark/internal/job"
	"tidemark/internal/value"
)

// shownRuns is how many of the latest runs Print shows, besides every one that is running or has failed.
const shownRuns = 10

// Describe says when the trigger fires, so that a person can check that it is what they meant.
func (d *Definition) Describe(now value.Time) string {
	wait := job.FormatSpan(max(d.Delay, d.Settling))
	switch d.Type {
	case job.Schedule:
		var times []string
		for at := d.nextTime(max(now, d.Start)); at != value.Never && len(times) < 3; at = d.nextTime(at) {
			times = append(times, at.Go().In(d.Zone).Format("Mon 2006-01-02 15:04:05 MST"))
		}
		if times == nil {
			return "never again: its last time has passed"
		}
		return wait + " after " + strings.Join(times, ", ")
	case job.Tumbling:
		return fmt.Sprintf("%s after each interval of %s from %s on", wait, job.FormatSpan(d.Every), FormatTime(d.Start))
	case job.Storage:
		return fmt.Sprintf("for files %s*%s in %s", d.Prefix, d.Suffix, d.Directory)
	case job.Event:
		return fmt.Sprintf("for records of topic %s where %s", d.Topic, cmp.Or(d.When, "any will do"))
	default:
		return "only on request"
	}
}

// Time is when the run last changed, or when it may start.
func (r *Run) Time() value.Time {
	if r.Status == Waiting {
		return r.NotBefore
	}
	return max(r.Started, r.Ended)
}

// Print shows the trigger and its runs, newest first.
func (m Machine) Print(w io.Writer) error {
	fmt.Fprintf(w, "\nTrigger %s (%s): %d done, %d failed", m.Definition.Name, m.Definition.Type, m.Succeeded, m.Failed)
	if m.Unreadable > 0 {
		fmt.Fprintf(w, ", %d records unreadable", m.Unreadable)
	}
	if m.Stopped {
		fmt.Fprint(w, "; stopped")
	} else if due := m.Due(); due != value.Never {
		fmt.Fprintf(w, "; the next interval ends at %s", FormatTime(due))
	}
	if fmt.Fprintln(w); m.Problem != "" {
		fmt.Fprintln(w, "Problem:", m.Problem)
	}
	if len(m.Runs) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RUN\tCAUSE\tCOVERS\tSTATE\tAT\tNOTE")
	for i, r := range slices.Backward(m.Runs) {
		if i >= len(m.Runs)-shownRuns || r.Status == Running || r.Status == Failed {
			// An error may quote a record or a file.
			note := fmt.Sprintf("%q", r.Note)
			fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n", r.ID, r.Cause, r.Covering(), r.Status,
				FormatTime(r.Time()/value.Second*value.Second), strings.ReplaceAll(note[1:len(note)-1], `\"`, `"`))
		}
	}
	return table.Flush()
}
