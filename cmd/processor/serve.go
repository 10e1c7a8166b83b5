package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tidemark/internal/app"
	"tidemark/internal/monitor"
	redissink "tidemark/internal/sink/redis"
)

const defaultAddress = "127.0.0.1:8080"

type serveFlags struct {
	listen string
	pprof  bool
}

func (flags *serveFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&flags.listen, "listen", "",
		"the `address` for health, metrics and the dashboard (default "+defaultAddress+", or a free port if that is in use)")
	cmd.Flags().BoolVar(&flags.pprof, "pprof", false, "also serve Go's profiles under /debug/pprof/")
}

// servedJob is a job that is connected to its servers and has a monitor.
type servedJob struct {
	prepared *app.Prepared
	servers  *app.Servers
	monitor  *monitor.Server
}

// open listens before it connects, so that probes are answered however long connecting takes.
func (flags *serveFlags) open(ctx context.Context, path string, log *slog.Logger) (*servedJob, error) {
	server, err := monitor.Listen(monitor.Options{
		Address: cmp.Or(flags.listen, defaultAddress), OrAnyPort: flags.listen == "", Pprof: flags.pprof, Log: log,
		// A secret made from a file often ends in a newline, which no header can carry.
		Token: strings.TrimSpace(os.Getenv(monitor.TokenVariable)),
	})
	if err != nil {
		return nil, err
	}
	prepared, servers, err := openJob(ctx, path, log)
	if err != nil {
		server.Close()
		return nil, err
	}
	server.Attach(prepared, redissink.NewDeadLetters(servers.Redis, prepared.Job.Name))
	return &servedJob{prepared, servers, server}, nil
}

func (j *servedJob) runLive(ctx context.Context) error {
	instance := app.NewInstance(j.prepared, j.servers)
	defer j.monitor.Watch(instance.Plan, instance)()
	return instance.Run(ctx)
}

func (j *servedJob) close() {
	j.monitor.Close()
	j.servers.Close()
}
