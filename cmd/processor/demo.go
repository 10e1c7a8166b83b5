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
	"tidemark/internal/dev"
)

func newDemoCommand() *cobra.Command {
	var duration time.Duration
	var serve serveFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run an example job on an embedded Kafka and Redis, with nothing to install",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			if duration > 0 {
				// Not a deadline: clients put that on their sockets, and report it as a timeout.
				defer time.AfterFunc(duration, stop).Stop()
			}
			// Whatever the stop cuts short has not failed, and the demo has nothing to lose.
			if err := runDemo(ctx, &serve, cmd.OutOrStdout()); ctx.Err() == nil {
				return err
			}
			return nil
		},
	}
	cmd.Flags().DurationVar(&duration, "for", 0, "stop after this `duration`, such as 10s, and not only at Ctrl-C")
	serve.addTo(cmd)
	return cmd
}

func runDemo(ctx context.Context, serve *serveFlags, stdout io.Writer) error {
	servers, err := demo.StartServers()
	if err != nil {
		return err
	}
	defer servers.Close()
	served, err := serve.open(ctx, servers.JobFile, newLogger(slog.LevelWarn))
	if err != nil {
		return err
	}
	defer served.close()
	editor, err := dev.Listen(ctx, dev.Options{
		Path: servers.JobFile, Records: dev.DefaultRecords, Log: served.servers.Log,
		Note: "The demo goes on running its first query, and deletes its files when it stops.",
	})
	if err != nil {
		return err
	}
	defer editor.Close()
	servers.Introduce(stdout, served.prepared.Job.Query)
	fmt.Fprintf(stdout, "\nThe dashboard is at %s\nEdit the query at %s\nCtrl-C stops it.\n\n", served.monitor.URL(), editor.URL())
	parts, ctx := errgroup.WithContext(ctx)
	parts.Go(func() error { return served.runLive(ctx) })
	parts.Go(func() error { return demo.Fleet.Run(ctx, served.servers.Kafka) })
	parts.Go(func() error { return demo.ShowResults(ctx, served.servers.Redis.Client, stdout) })
	return parts.Wait()
}
