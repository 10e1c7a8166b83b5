package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"tidemark/internal/demo"
	"tidemark/internal/runner/live"
)

func newDemoCommand() *cobra.Command {
	var duration time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run an example job on an embedded Kafka and Redis, with nothing to install",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if duration > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, duration)
				defer cancel()
			}
			return runDemo(ctx, cmd.OutOrStdout())
		},
	}
	cmd.Flags().DurationVar(&duration, "for", 0, "stop after this `duration`, such as 10s, and not only at Ctrl-C")
	return cmd
}

func runDemo(ctx context.Context, stdout io.Writer) error {
	stage, err := demo.NewStage()
	if err != nil {
		return err
	}
	defer stage.Close()
	prepared, servers, err := openJob(ctx, stage.JobFile, newLogger(slog.LevelWarn))
	if err != nil {
		return err
	}
	defer servers.Close()
	stage.Introduce(stdout, prepared.Job.Query)
	fmt.Fprint(stdout, "\nCtrl-C stops it.\n\n")
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return live.NewInstance(prepared, servers).Run(ctx) })
	parts.Go(func() error { return demo.Fleet.Run(ctx, servers.Kafka) })
	parts.Go(func() error { return demo.ShowResults(ctx, servers.Redis.Client, stdout) })
	return parts.Wait()
}
