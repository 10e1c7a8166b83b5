package app

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"tidemark/internal/task"
	"tidemark/internal/value"
)

// staleAfter is how old a task's report may be before its owner counts as gone.
const staleAfter = 5 * reportEvery

// Owned reports whether the task's owner has been heard from lately.
func (t *TaskState) Owned(now time.Time) bool {
	return t.Latest != nil && now.Sub(t.Latest.Status.At) < staleAfter
}

// PrintStatus describes the run as Kafka and Redis know it, whether or not any instance is up.
func (in *Instance) PrintStatus(ctx context.Context, w io.Writer) error {
	members, err := in.Members(ctx)
	if err != nil {
		return err
	}
	tasks, err := in.Tasks(ctx)
	if err != nil {
		return err
	}
	ends, err := in.LogEnds(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Job %s: instances %d, tasks %d\n", in.Job.Name, members, len(tasks))
	if len(tasks) == 0 {
		fmt.Fprintln(w, "It has no state: it has not run, or was reset.")
		return nil
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nTASK\tOWNER\tSTATE\tWATERMARK\tCHECKPOINT")
	for _, state := range tasks {
		printTask(table, &state, members > 0)
	}
	fmt.Fprintln(table, "\nINPUT\tPARTITION\tTASK\tOFFSET\tLAG\tWATERMARK")
	for _, state := range tasks {
		printPartitions(table, &state, ends)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, state := range tasks {
		if state.Owned(time.Now()) && state.Latest.Status.Problem != "" {
			fmt.Fprintf(w, "\nTask %s: %s\n", state.Task, state.Latest.Status.Problem)
		}
	}
	printNotices(w, tasks)
	return nil
}

func printTask(w io.Writer, state *TaskState, anyRunning bool) {
	owner, phase, watermark, checkpoint := "-", "stopped", value.Beginning, "none yet"
	if state.Latest != nil {
		watermark = state.Latest.Status.Watermark
	}
	if anyRunning && state.Owned(time.Now()) {
		owner, phase = state.Latest.Instance, string(state.Latest.Status.Phase)
	}
	if state.CheckpointAt != 0 {
		checkpoint = fmt.Sprintf("%s ago, %d bytes", time.Since(state.CheckpointAt.Go()).Round(time.Second), state.CheckpointSize)
	}
	fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", state.Task, owner, phase, task.DescribeWatermark(watermark), checkpoint)
}

func printPartitions(w io.Writer, state *TaskState, ends Ends) {
	if state.Latest == nil {
		return
	}
	for _, partition := range state.Latest.Status.Partitions {
		note := ""
		if state.Latest.Status.HoldsBack(partition) {
			note = " (holds time back)"
		}
		fmt.Fprintf(w, "%s\t%d\t%s\t%d\t%d\t%s%s\n", partition.Input, partition.Partition, state.Task, partition.Next, ends.Backlog(partition), task.DescribeWatermark(partition.Watermark), note)
	}
}
