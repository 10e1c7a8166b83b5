// Command processor runs Azure Stream Analytics queries over Kafka and keeps their results in Redis.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// version is set by the release build.
var version string

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := newRootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "processor",
		Short: "Tidemark runs Azure Stream Analytics queries over Kafka and keeps their results in Redis",
		Example: `  processor demo
  processor init --topic telemetry
  processor dev telemetry.yaml
  processor run telemetry.yaml`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.CompletionOptions.HiddenDefaultCmd = true
	root.AddCommand(
		newAdviseCommand(),
		newCheckCommand(),
		newDeadLettersCommand(),
		newDemoCommand(),
		newDevCommand(),
		newDiffCommand(),
		newGenerateCommand(),
		newHealthCommand(),
		newImportCommand(),
		newInitCommand(),
		newPreviewCommand(),
		newQueryCommand(),
		newResetCommand(),
		newRunCommand(),
		newSavepointCommand(),
		newSchemaCommand(),
		newStatusCommand(),
		newTestCommand(),
		newTriggerCommand(),
	)
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// oneArgument is cobra.ExactArgs(1) with a message that shows the usage.
func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("usage: %s", cmd.UseLine())
	}
	return nil
}

// newLogger writes JSON lines to standard error. It also becomes the default, for code that is given no logger.
func newLogger(level slog.Level) *slog.Logger {
	log := slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	slog.SetDefault(log)
	return log
}
