package main

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"

	"tidemark/internal/app"
	"tidemark/internal/job"
)

// openJob reads and checks a job file and connects to its servers, which the caller closes.
func openJob(ctx context.Context, path string, log *slog.Logger) (*app.Prepared, *app.Servers, error) {
	prepared, err := prepareJob(job.Load, path)
	if err != nil {
		return nil, nil, err
	}
	servers, err := app.Connect(ctx, prepared.Job, log)
	return prepared, servers, err
}

// prepareJob reads a job file with job.Load or job.LoadOffline, and checks it.
func prepareJob(load func(string) (*job.Job, error), path string) (*app.Prepared, error) {
	j, err := load(path)
	if err != nil {
		return nil, err
	}
	return app.Prepare(j)
}

// isJobFile tells a job file from a bare query.
func isJobFile(path string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return extension == ".yaml" || extension == ".yml"
}
