package app

import (
	"context"
	"fmt"
	"io"

	"tidemark/internal/task"
)

// PrintStatus describes the triggers and their runs as Redis knows them, whether or not any instance is up.
func (t Triggered) PrintStatus(ctx context.Context, w io.Writer) error {
	members, err := t.Members(ctx)
	if err != nil {
		return err
	}
	histories, err := t.Histories(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "Job %s: %d running, %d triggers\n", t.Job.Name, members, len(histories))
	for _, history := range histories {
		if err := history.Print(w); err != nil {
			return err
		}
	}
	tasks, err := t.Tasks(ctx)
	for _, state := range tasks {
		status := &state.Latest.Status
		fmt.Fprintf(w, "\n%s on %s, at %s: watermark %s, %s\n", state.Task, state.Latest.Instance,
			status.At.UTC().Format("15:04:05Z"), task.DescribeWatermark(status.Watermark), status.Summary())
		if status.Problem != "" {
			fmt.Fprintln(w, status.Problem)
		}
	}
	printNotices(w, tasks)
	return err
}
