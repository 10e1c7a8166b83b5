package main

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"tidemark/internal/demo"
	"tidemark/internal/kafkaconn"
)

func newGenerateCommand() *cobra.Command {
	var (
		generator demo.Generator
		brokers   []string
	)
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Produce made-up fleet telemetry to a topic, creating it if need be",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if generator.Rate < 1 || generator.Devices < 1 {
				return errors.New("--rate and --devices must be at least 1")
			}
			cluster, err := kafkaconn.Connect(cmd.Context(), kafkaconn.Options{Brokers: brokers}, newLogger(slog.LevelInfo))
			if err != nil {
				return err
			}
			defer cluster.Close()
			if err := generator.CreateTopic(cmd.Context(), cluster); err != nil {
				return err
			}
			return generator.Run(cmd.Context(), cluster)
		},
	}
	cmd.Flags().StringSliceVar(&brokers, "brokers", []string{"localhost:9092"}, "the Kafka brokers")
	cmd.Flags().StringVar(&generator.Topic, "topic", demo.Fleet.Topic, "the topic")
	cmd.Flags().IntVar(&generator.Rate, "rate", demo.Fleet.Rate, "events a second")
	cmd.Flags().IntVar(&generator.Devices, "devices", 100, "how many devices there are")
	return cmd
}
