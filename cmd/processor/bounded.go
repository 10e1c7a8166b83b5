package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/retry"
	"tidemark/internal/task"
)

const progressEvery = 5 * time.Second

func runBounded(ctx context.Context, served *servedJob, bounds app.Range, replace bool) error {
	run, err := app.NewBounded(served.prepared.Job, served.servers, bounds)
	if err == nil && replace {
		err = run.Replacing(ctx)
	}
	if err != nil {
		return err
	}
	defer served.monitor.Watch(run.Plan, run)()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for retry.Sleep(watching, progressEvery) == nil {
			for _, status := range run.Statuses() {
				read, total := status.Progress()
				served.servers.Log.Info("progress", "records", read, "of", total, "watermark", task.DescribeWatermark(status.Watermark))
			}
		}
	}()
	began := time.Now()
	status, err := run.Run(ctx)
	if err == nil {
		fmt.Fprintf(os.Stderr, "Done in %s: %s.\n", time.Since(began).Round(time.Millisecond), run.Summary(status))
	}
	return err
}
