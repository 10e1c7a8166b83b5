package main

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"tidemark/internal/app"
)

func newSavepointCommand() *cobra.Command {
	var replace bool
	save := savepointCommand("save", "Copy a job's state to a file, while it runs or not", func(cmd *cobra.Command, in *app.Instance, place string) error {
		if err := in.SaveSavepoint(cmd.Context(), place); err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Saved the state of %s to %s.\n", in.Job.Name, place)
		return nil
	})
	load := savepointCommand("load", "Give a stopped job the state in a file", func(cmd *cobra.Command, in *app.Instance, place string) error {
		saved, err := in.LoadSavepoint(cmd.Context(), place, replace)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Loaded the state that %s had at %s. The next run of %s goes on from there. A savepoint holds no earlier results.\n",
			saved.Job, saved.At.Format(time.RFC3339), in.Job.Name)
		return nil
	})
	load.Flags().BoolVar(&replace, "replace", false, "give up the state that the job has in this Redis")
	command := &cobra.Command{
		Use:   "savepoint",
		Short: "Save or load a full copy of a job's state: a backup, a move or a fork",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fmt.Errorf("usage: %s save|load JOB.yaml PATH", cmd.CommandPath())
		},
	}
	command.AddCommand(save, load)
	return command
}

func savepointCommand(name, short string, run func(cmd *cobra.Command, in *app.Instance, place string) error) *cobra.Command {
	return &cobra.Command{
		Use:   name + " JOB.yaml PATH",
		Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			prepared, servers, err := openJob(cmd.Context(), args[0], newLogger(slog.LevelWarn))
			if err != nil {
				return err
			}
			defer servers.Close()
			return run(cmd, app.NewInstance(prepared, servers), args[1])
		},
	}
}
