package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"tidemark/internal/suite/execute"
)

func newTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "test PATH ...",
		Short:   "Run case files and ASA testConfig.json suites, and show the rows that differ",
		Example: "  processor test configs/fleet/case.json\n  processor test MyAsaProject",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			return execute.Paths(cmd.Context(), paths, cmd.OutOrStdout())
		},
	}
}
