package main

import (
	"context"
	"log/slog"

	"tidemark/internal/job"
	"tidemark/internal/runner/live"
)

// openJob reads and checks a job file and connects to its servers, which the caller closes.
func openJob(ctx context.Context, path string, log *slog.Logger) (*live.Prepared, *live.Servers, error) {
	j, err := job.Load(path)
	if err != nil {
		return nil, nil, err
	}
	prepared, err := live.Prepare(j)
	if err != nil {
		return nil, nil, err
	}
	servers, err := live.Connect(ctx, j, log)
	return prepared, servers, err
}
