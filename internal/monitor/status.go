package monitor

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/task"
)

// PrintStatus describes a live job as Kafka and Redis know it, whether or not any instance is up.
func PrintStatus(ctx context.Context, w io.Writer, in *app.Instance) error {
	s := &jobStatus{target: &target{job: in.Job, plan: in.Plan}}
	members, err := s.askServers(ctx, in)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Job %s: instances %d, tasks %d\n", in.Job.Name, members, len(s.tasks))
	if len(s.tasks) == 0 {
		fmt.Fprintln(w, "It has no state: it has not run, or was reset.")
		return nil
	}
	revision, err := in.ReadRevision(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintln(w, strings.TrimSpace(fmt.Sprintf("It is at revision %d. %s", revision.Running, describeRebuild(revision))))
	s.printVerdict(w)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	s.printTasks(table)
	s.printPartitions(table)
	if err := table.Flush(); err != nil {
		return err
	}
	s.printProblems(w)
	return nil
}

// PrintTriggeredStatus is PrintStatus for a job that has triggers.
func PrintTriggeredStatus(ctx context.Context, w io.Writer, triggered app.Triggered) error {
	s := &jobStatus{target: &target{job: triggered.Job, plan: triggered.Plan}}
	members, err := s.askServers(ctx, triggered)
	if err != nil {
		return err
	}
	if s.histories, err = triggered.Histories(ctx); err != nil {
		return err
	}
	fmt.Fprintf(w, "Job %s: %d running, %d triggers\n", s.job.Name, members, len(s.histories))
	s.printVerdict(w)
	for _, history := range s.histories {
		if err := history.Print(w); err != nil {
			return err
		}
	}
	for _, t := range s.tasks {
		fmt.Fprintf(w, "\n%s on %s, at %s: watermark %s, %s\n",
			t.Task, t.owner, t.At.UTC().Format("15:04:05Z"), task.DescribeWatermark(t.Watermark), t.Summary())
	}
	s.printProblems(w)
	return nil
}

// askServers reads a job's status from outside it, and gives the number of its instances.
func (s *jobStatus) askServers(ctx context.Context, run Run) (members int, err error) {
	if members, err = run.Members(ctx); err != nil {
		return 0, err
	}
	stored, err := run.Tasks(ctx)
	if err != nil {
		return 0, err
	}
	if s.ends, err = run.LogEnds(ctx); err != nil {
		return 0, err
	}
	s.redisFull, _ = run.RedisFull(ctx) // not every server says
	s.at, s.noInstance = time.Now(), members == 0
	s.merge(stored, nil)
	reportedHistory(s).record(s)
	return members, nil
}

func (s *jobStatus) printVerdict(w io.Writer) {
	found := s.judge()
	fmt.Fprintf(w, "%s. %s\n", found.Title, found.Detail)
}

func (s *jobStatus) printTasks(w io.Writer) {
	fmt.Fprintln(w, "\nTASK\tOWNER\tSTATE\tWATERMARK\tCHECKPOINT")
	for _, t := range s.tasks {
		owner, state, checkpoint := "-", "stopped", "none yet"
		if t.owner != "" {
			owner, state = t.owner, s.stateOf(t)
		}
		if !t.CheckpointAt.IsZero() {
			checkpoint = fmt.Sprintf("%s ago, %d bytes", s.at.Sub(t.CheckpointAt).Round(time.Second), t.CheckpointBytes)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", t.Task, owner, state, task.DescribeWatermark(t.Watermark), checkpoint)
	}
}

func (s *jobStatus) printPartitions(w io.Writer) {
	fmt.Fprintln(w, "\nINPUT\tPARTITION\tTASK\tOFFSET\tLAG\tWATERMARK")
	for _, p := range s.partitionViews() {
		if p.Mark != "" {
			p.Watermark += " (" + p.Mark + ")"
		}
		fmt.Fprintf(w, "%s\t%d\t%s\t%d\t%d\t%s\n", p.Input, p.Partition, s.tasks[p.Task].Task, p.offset, p.Backlog, p.Watermark)
	}
}

func (s *jobStatus) printProblems(w io.Writer) {
	for _, t := range s.tasks {
		if t.owner != "" && t.Problem != "" {
			fmt.Fprintf(w, "\nTask %s: %s\n", t.Task, t.Problem)
		}
	}
	for _, notice := range s.notices() {
		fmt.Fprintf(w, "\nNotice: %s\n", notice)
	}
}
