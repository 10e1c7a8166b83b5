package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"tidemark/internal/job/asa"
)

func newImportCommand() *cobra.Command {
	var name string
	var parameters []string
	cmd := &cobra.Command{
		Use:     "import PATH",
		Short:   "Print the job file for an ASA project or ARM template",
		Example: "  processor import MyAsaProject > MyAsaProject/job.yaml\n  processor import azuredeploy.json --job orders > job.yaml",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			definition, err := asa.Read(args[0], name, parameters...)
			if err != nil {
				return err
			}
			text, todos := definition.JobFile()
			if _, err := io.WriteString(cmd.OutOrStdout(), text); err != nil {
				return err
			}
			if todos > 0 {
				fmt.Fprintf(cmd.ErrOrStderr(), "note: read the comments marked TODO in the job file (%d)\n", todos)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&name, "job", "", "the `NAME` of the job to import, where PATH defines several")
	cmd.Flags().StringArrayVar(&parameters, "parameter", nil, "`NAME=VALUE` of a template's parameter; JSON for an array or object")
	return cmd
}
