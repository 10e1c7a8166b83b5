package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/monitor"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

func newTriggerCommand() *cobra.Command {
	var command trigger.Command
	cmd := &cobra.Command{
		Use:   "trigger JOB.yaml NAME",
		Short: "Queue a run of one of a job's triggers, or stop or start it",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			// An unset shell variable must not turn a range into the whole log.
			if cmd.Flags().NFlag() > 0 && command == (trigger.Command{}) {
				return errors.New("a flag was given with no value")
			}
			return sendCommand(cmd, args[0], args[1], command)
		},
	}
	cmd.Flags().StringVar(&command.From, "from", "", "write only the results stamped after this `time` (default: the whole log)")
	cmd.Flags().StringVar(&command.To, "to", "", "with --from: and at or before this `time`")
	cmd.Flags().StringVar(&command.Rerun, "rerun", "", "run again the interval that holds this `time`, or the run of this number")
	cmd.Flags().BoolVar(&command.Stop, "stop", false, "start no more runs; those under way finish")
	cmd.Flags().BoolVar(&command.Start, "start", false, "undo --stop")
	return cmd
}

func sendCommand(cmd *cobra.Command, path, name string, command trigger.Command) error {
	prepared, servers, err := openJob(cmd.Context(), path, newLogger(slog.LevelWarn))
	if err != nil {
		return err
	}
	defer servers.Close()
	triggered, err := app.NewTriggered(prepared.Job, servers)
	if err != nil {
		return err
	}
	switch queued, err := triggered.Send(cmd.Context(), name, command); {
	case err != nil:
		return fmt.Errorf("trigger %s: %w", name, err)
	case command.Stop:
		fmt.Fprintf(cmd.OutOrStdout(), "Stopped %s.\n", name)
		return nil
	case command.Start:
		fmt.Fprintf(cmd.OutOrStdout(), "Started %s.\n", name)
	default:
		fmt.Fprintf(cmd.OutOrStdout(), "Queued run %d of %s, over %s. `processor status` shows how it goes.\n", queued.ID, name, queued.Covering())
	}
	if members, err := triggered.Members(cmd.Context()); err == nil && members == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: no instance of the job is up; nothing runs until `processor run` is started")
	}
	return nil
}

func (j *servedJob) runTriggered(ctx context.Context) error {
	triggered, err := app.NewTriggered(j.prepared.Job, j.servers)
	if err != nil {
		return err
	}
	j.monitor.ServeTriggers(triggered)
	defer j.monitor.Watch(triggered.Plan, triggered)()
	return triggered.Run(ctx)
}

func printTriggers(cmd *cobra.Command, prepared *app.Prepared, servers *app.Servers) error {
	triggered, err := app.NewTriggered(prepared.Job, servers)
	if err != nil {
		return err
	}
	return monitor.PrintTriggeredStatus(cmd.Context(), cmd.OutOrStdout(), triggered)
}

func resetTriggers(cmd *cobra.Command, prepared *app.Prepared, servers *app.Servers) error {
	triggered, err := app.NewTriggered(prepared.Job, servers)
	if err == nil {
		err = triggered.Forget(cmd.Context())
	}
	if err == nil {
		fmt.Fprintf(cmd.OutOrStdout(), "Forgot the state and the run history of %s. Tumbling windows begin again at their `start`, and files that are present fire again.\n", prepared.Job.Name)
	}
	return err
}

func describeTriggers(w io.Writer, j *job.Job) {
	if len(j.Triggers) > 0 {
		fmt.Fprintln(w, "\nTriggers (each run is one task)")
	}
	for _, d := range app.Definitions(j) {
		fmt.Fprintf(w, "  %s runs %s\n", d.Name, d.Describe(value.TimeOf(time.Now())))
	}
}
