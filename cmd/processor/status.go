package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"tidemark/internal/app"
	"tidemark/internal/monitor"
)

func newStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status JOB.yaml",
		Short: "Say how the job is, and show each task's owner, lag, watermark and checkpoint, or each trigger's runs",
		Args:  oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			prepared, servers, err := openJob(cmd.Context(), args[0], newLogger(slog.LevelWarn))
			if err != nil {
				return err
			}
			defer servers.Close()
			if len(prepared.Job.Triggers) > 0 {
				return printTriggers(cmd, prepared, servers)
			}
			return monitor.PrintStatus(cmd.Context(), cmd.OutOrStdout(), app.NewInstance(prepared, servers))
		},
	}
}
