package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tidemark/internal/job"
	"tidemark/internal/starter"
)

func newInitCommand() *cobra.Command {
	var options starter.Options
	cmd := &cobra.Command{
		Use:   "init --topic TOPIC",
		Short: "Sample a topic, show its fields, and write a job file for it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if options.Records < 1 {
				return errors.New("--records must be at least 1")
			}
			options.Path, options.Log = cmp.Or(options.Path, starter.JobName(options.Topic)+".yaml"), newLogger(slog.LevelWarn)
			if _, err := os.Lstat(options.Path); err == nil {
				return fmt.Errorf("%s exists; name another file with --output", options.Path)
			}
			if !cmd.Flags().Changed("tls") {
				options.Login.TLS = options.Login.Kind != ""
			}
			text, err := starter.Draft(cmd.Context(), options, cmd.OutOrStdout())
			if err == nil {
				err = os.WriteFile(options.Path, []byte(text), 0o666)
			}
			if err == nil {
				err = writeSchemaBeside(options.Path)
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "\nWrote %s. `processor preview %[1]s` shows its results, and `processor dev %[1]s` edits its query.\n", options.Path)
			}
			return err
		},
	}
	cmd.Flags().StringSliceVar(&options.Brokers, "brokers", []string{"localhost:9092"}, "the Kafka brokers")
	cmd.Flags().StringVar(&options.Login.Kind, "login", "", "log in with secrets from the environment; the `kind` is one of "+strings.Join(starter.LoginKinds(), ", "))
	cmd.Flags().BoolVar(&options.Login.TLS, "tls", false, "connect with TLS, as --login does unless --tls=false is given")
	cmd.Flags().StringVar(&options.Login.CAFile, "ca-file", "", "connect with TLS, and trust the certificates in this `file`")
	cmd.Flags().StringVar(&options.Login.CertFile, "cert-file", "", "the `file` of a client certificate, for mutual TLS")
	cmd.Flags().StringVar(&options.Login.KeyFile, "key-file", "", "the `file` of that certificate's key")
	cmd.Flags().StringVar(&options.Topic, "topic", "", "the topic to sample")
	cmd.Flags().StringVar(&options.Format, "format", "", "the messages' `format`, if it is not JSON or Debezium's JSON")
	cmd.Flags().StringVar(&options.Registry, "schema-registry", "", "the `URL` of the registry that holds their schemas")
	cmd.Flags().Int64Var(&options.Records, "records", 1000, "read the last `N` records of each partition")
	cmd.Flags().StringVar(&options.Path, "output", "", "the `file` to write; by default it is named after the topic")
	_ = cmd.MarkFlagRequired("topic") // fails only for a flag that does not exist
	return cmd
}

// writeSchemaBeside writes the schema that a new job file points editors to, unless one is there.
func writeSchemaBeside(jobFile string) error {
	path := filepath.Join(filepath.Dir(jobFile), job.SchemaFile)
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	return os.WriteFile(path, job.Schema(), 0o666)
}
