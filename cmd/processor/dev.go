package main

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"tidemark/internal/dev"
	"tidemark/internal/job"
)

func newDevCommand() *cobra.Command {
	var options dev.Options
	cmd := &cobra.Command{
		Use:   "dev JOB.yaml",
		Short: "Edit a job's query in a browser, and see its rows for the last records of its topics",
		Args:  oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			if options.Records < 1 {
				return errors.New("--records must be at least 1")
			}
			// The query may be wrong, since the page is the place to mend it.
			if _, err := job.Load(args[0]); err != nil {
				return err
			}
			options.Path, options.Log = args[0], newLogger(slog.LevelWarn)
			server, err := dev.Listen(cmd.Context(), options)
			if err != nil {
				return err
			}
			defer server.Close()
			fmt.Fprintf(cmd.OutOrStdout(), "Edit the query at %s\nCtrl-C stops it.\n", server.URL())
			<-cmd.Context().Done()
			return nil
		},
	}
	cmd.Flags().Int64Var(&options.Records, "records", dev.DefaultRecords, "sample the last `N` records of each input, in equal parts from its partitions")
	cmd.Flags().Uint16Var(&options.Port, "port", 0, "the `port` on 127.0.0.1; by default, any that is free")
	return cmd
}
