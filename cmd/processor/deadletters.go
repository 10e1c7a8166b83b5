package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tidemark/internal/job"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/sink"
	redissink "tidemark/internal/sink/redis"
)

type deadLetterFlags struct {
	export bool
	reason string
	last   int
}

func newDeadLettersCommand() *cobra.Command {
	var flags deadLetterFlags
	cmd := &cobra.Command{
		Use:   "dead-letters JOB.yaml",
		Short: "List the records and rows that a job set aside, or export them as JSON lines",
		Args:  oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.run(cmd.Context(), args[0], cmd.OutOrStdout())
		},
	}
	cmd.Flags().BoolVar(&flags.export, "json", false, "export all of them as JSON lines, oldest first")
	cmd.Flags().StringVar(&flags.reason, "reason", "", fmt.Sprintf("only those with one `reason` of %s", record.Reasons))
	cmd.Flags().IntVar(&flags.last, "last", 20, "list the newest `N`")
	cmd.MarkFlagsMutuallyExclusive("json", "last")
	return cmd
}

func (flags *deadLetterFlags) run(ctx context.Context, path string, stdout io.Writer) error {
	reason := record.Reason(strings.ToLower(flags.reason))
	if reason != "" && !slices.Contains(record.Reasons[:], reason) {
		return fmt.Errorf("--reason is %q, not one of %s", flags.reason, record.Reasons)
	}
	if flags.last < 0 {
		return errors.New("--last cannot be negative")
	}
	j, err := job.Load(path)
	if err != nil {
		return err
	}
	conn, err := redisconn.Connect(ctx, j.Redis, newLogger(slog.LevelError))
	if err != nil {
		return err
	}
	defer conn.Close()
	store := redissink.NewDeadLetters(conn, j.Name)
	if flags.export {
		return letters.Each(ctx, store, reason, func(letter *sink.StoredLetter) error { return letters.Export(stdout, letter) })
	}
	var all []letters.Shown
	if err := letters.Each(ctx, store, reason, func(letter *sink.StoredLetter) error {
		all = append(all, letters.Show(letter))
		return nil
	}); err != nil {
		return err
	}
	listLetters(stdout, all, flags.last)
	return nil
}

func listLetters(w io.Writer, all []letters.Shown, last int) {
	if len(all) == 0 {
		fmt.Fprintln(w, "No dead letters.")
		return
	}
	shown := all[max(len(all)-last, 0):]
	for _, letter := range shown {
		fmt.Fprintf(w, "%s  %s  %s\n  %s\n  %s\n\n", letter.Time.Format(time.RFC3339), letter.Reason, letter.Source, letter.Detail, letter.Payload)
	}
	counts := map[string]int{}
	for _, letter := range all {
		counts[letter.Reason]++
	}
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[reason], " ", reason))
	}
	fmt.Fprintf(w, "Showing %d of %d (%s). --json exports them all.\n", len(shown), len(all), strings.Join(parts, ", "))
}
