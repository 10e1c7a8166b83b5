package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"tidemark/internal/app"
)

func newResetCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "reset JOB.yaml",
		Short: "Forget a stopped job's checkpoints and offsets; its results stay",
		Args:  oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			prepared, servers, err := openJob(cmd.Context(), args[0], newLogger(slog.LevelWarn))
			if err != nil {
				return err
			}
			defer servers.Close()
			if err := app.NewInstance(prepared, servers).Reset(cmd.Context()); err != nil {
				return err
			}
			if len(prepared.Job.Triggers) > 0 {
				return resetTriggers(cmd, prepared, servers)
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Forgot the state of %s. Its next run begins at `start`.\n", prepared.Job.Name)
			return nil
		},
	}
}
