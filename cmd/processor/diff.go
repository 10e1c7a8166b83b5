package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"tidemark/internal/app"
	"tidemark/internal/job"
)

func newDiffCommand() *cobra.Command {
	var against string
	cmd := &cobra.Command{
		Use:   "diff JOB.yaml",
		Short: "Show what an edit keeps, rebuilds and drops of the stored job",
		Args:  oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			if against != "" {
				return diffFiles(cmd, against, args[0])
			}
			prepared, servers, err := openJob(cmd.Context(), args[0], newLogger(slog.LevelWarn))
			if err != nil {
				return err
			}
			defer servers.Close()
			text, err := app.NewInstance(prepared, servers).Diff(cmd.Context())
			fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
	cmd.Flags().StringVar(&against, "against", "", "compare with this earlier job `file` instead, and reach no server")
	return cmd
}

func diffFiles(cmd *cobra.Command, paths ...string) error {
	var both []*app.Prepared
	for _, path := range paths {
		prepared, err := prepareJob(job.LoadOffline, path)
		if err != nil {
			return err
		}
		both = append(both, prepared)
	}
	fmt.Fprint(cmd.OutOrStdout(), app.DiffFiles(both[0], both[1]))
	return nil
}
