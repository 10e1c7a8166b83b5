package main

import (
	"context"
	"log/slog"

	"tidemark/internal/app"
	"tidemark/internal/job"
)

// openJob reads and checks a job file and connects to its servers, which the caller closes.
func openJob(ctx context.Context, path string, log *slog.Logger) (*app.Prepared, *app.Servers, error) {
	j, err := job.Load(path)
	if err != nil {
		return nil, nil, err
	}
	prepared, err := app.Prepare(j)
	if err != nil {
		return nil, nil, err
	}
	servers, err := app.Connect(ctx, j, log)
	return prepared, servers, err
}
