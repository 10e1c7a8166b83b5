package main

import (
	"context"
	"errors"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/monitor/advice"
	"tidemark/internal/source/kafka"
)

func newAdviseCommand() *cobra.Command {
	var records int64
	cmd := &cobra.Command{
		Use:   "advise JOB.yaml",
		Short: "Sample a job's topics and show what each event_ordering setting would cost; changes nothing",
		Args:  oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			if records < 1 {
				return errors.New("--records must be at least 1")
			}
			return advise(cmd.Context(), args[0], records, cmd.OutOrStdout())
		},
	}
	cmd.Flags().Int64Var(&records, "records", 100_000, "read the last `N` records of each partition")
	return cmd
}

func advise(ctx context.Context, path string, records int64, stdout io.Writer) error {
	j, err := job.Load(path)
	if err != nil {
		return err
	}
	// Prepare refuses a job with no event_ordering, which is the one that most needs advice.
	current := j.Ordering
	j.Ordering = &job.Ordering{}
	prepared, err := app.Prepare(j)
	if err != nil {
		return err
	}
	servers, err := app.ConnectKafka(ctx, j, newLogger(slog.LevelWarn))
	if err != nil {
		return err
	}
	defer servers.Close()
	log := kafka.NewLog(prepared.Inputs(servers), servers.Log)
	defer log.Close()
	sample, err := advice.Take(ctx, prepared.Plan, log, records)
	if err != nil {
		return err
	}
	return sample.Report(stdout, current, app.CanRevise(j))
}
