package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/plan/explain"
)

func newCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check JOB.yaml | QUERY.sql ...",
		Short: "Validate jobs or queries with no server, and print their plans",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 1 {
				return check(paths[0], cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			var failed []string
			for _, path := range paths {
				fmt.Fprintf(cmd.OutOrStdout(), "== %s\n", path)
				if err := check(path, cmd.OutOrStdout(), cmd.ErrOrStderr()); err != nil {
					fmt.Fprintln(cmd.ErrOrStderr(), "error:", err)
					failed = append(failed, path)
				}
			}
			if len(failed) > 0 {
				return fmt.Errorf("%d of %d files failed: %s", len(failed), len(paths), strings.Join(failed, ", "))
			}
			return nil
		},
	}
}

func check(path string, stdout, stderr io.Writer) error {
	if isJobFile(path) {
		return checkJob(path, stdout, stderr)
	}
	return checkQuery(path, stdout)
}

func checkJob(path string, stdout, stderr io.Writer) error {
	prepared, err := prepareJob(job.LoadOffline, path)
	if err != nil {
		return err
	}
	j := prepared.Job
	if err := prepared.CheckReferenceFiles(); err != nil {
		return err
	}
	fmt.Fprintln(stdout, strings.TrimRight(explain.Plan(prepared.Plan), "\n"))
	describeTriggers(stdout, j)
	for _, warning := range prepared.Warnings {
		fmt.Fprintln(stderr, "warning:", warning)
	}
	if len(j.Unset) > 0 {
		fmt.Fprintln(stderr, "note: `run` will need these variables:", strings.Join(j.Unset, ", "))
	}
	return nil
}

func checkQuery(path string, stdout io.Writer) error {
	text, err := job.ReadText(path)
	if err != nil {
		return err
	}
	p, err := plan.Build(text, plan.Options{File: path, Bare: true, Broker: true})
	if err == nil {
		fmt.Fprintln(stdout, strings.TrimRight(explain.Plan(p), "\n"))
	}
	return err
}
