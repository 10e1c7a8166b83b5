package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"tidemark/internal/app"
	"tidemark/internal/value"
)

type runFlags struct {
	untilEnd bool
	replace  bool
	from, to string
	logLevel string
	serveFlags
}

func newRunCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "run JOB.yaml",
		Short: "Run a job until SIGTERM, or over a bounded stretch of its topics",
		Args:  oneArgument,
		RunE:  func(cmd *cobra.Command, args []string) error { return flags.run(cmd.Context(), args[0]) },
	}
	cmd.Flags().BoolVar(&flags.untilEnd, "until-end", false, "read the topics as they stand, close every window and exit")
	cmd.Flags().StringVar(&flags.from, "from", "", "write only the results stamped after this `time`, such as 2026-01-31T00:00:00Z, and exit")
	cmd.Flags().StringVar(&flags.to, "to", "", "with --from: and at or before this `time`")
	cmd.Flags().BoolVar(&flags.replace, "replace", false, "with --from: then remove the job's documents in that range that the query no longer gives")
	cmd.Flags().StringVar(&flags.logLevel, "log-level", "info", "debug, info, warn or error")
	flags.addTo(cmd)
	cmd.MarkFlagsRequiredTogether("from", "to")
	cmd.MarkFlagsMutuallyExclusive("until-end", "from")
	return cmd
}

func (flags *runFlags) run(ctx context.Context, path string) error {
	var level slog.Level
	if level.UnmarshalText([]byte(flags.logLevel)) != nil {
		return fmt.Errorf("--log-level is %q, not one of debug, info, warn and error", flags.logLevel)
	}
	bounds, err := flags.bounds()
	if err != nil {
		return err
	}
	log := newLogger(level)
	served, err := flags.open(ctx, path, log)
	if err != nil {
		return err
	}
	defer served.close()
	for _, warning := range served.prepared.Warnings {
		log.Warn(warning)
	}
	app.LimitMemory(served.prepared.Job.Memory)
	if err := app.AllowSpilling(served.prepared.Job.State.Spill); err != nil {
		return err
	}
	if flags.untilEnd || flags.from != "" {
		return runBounded(ctx, served, bounds, flags.replace)
	}
	if len(served.prepared.Job.Triggers) > 0 {
		return served.runTriggered(ctx)
	}
	return served.runLive(ctx)
}

func (flags *runFlags) bounds() (bounds app.Range, err error) {
	if flags.from == "" && flags.to == "" {
		if flags.replace {
			return bounds, errors.New("--replace needs --from and --to")
		}
		return bounds, nil
	}
	if bounds.From, err = parseTimeFlag("--from", flags.from); err != nil {
		return bounds, err
	}
	if bounds.To, err = parseTimeFlag("--to", flags.to); err == nil && bounds.To <= bounds.From {
		err = errors.New("--to must be later than --from")
	}
	return bounds, err
}

func parseTimeFlag(name, text string) (value.Time, error) {
	t, ok := value.ParseTime(text)
	if !ok {
		return 0, fmt.Errorf("%s is %q, not a time such as 2026-01-31 or 2026-01-31T08:00:00Z", name, text)
	}
	return t, nil
}
