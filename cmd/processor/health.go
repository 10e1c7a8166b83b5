package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"
)

const healthTimeout = 3 * time.Second

func newHealthCommand() *cobra.Command {
	var ready bool
	cmd := &cobra.Command{
		Use:   "health [ADDRESS]",
		Short: "Exit with 0 if the instance at ADDRESS (default " + defaultAddress + ") is alive",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			address, path, state := append(args, defaultAddress)[0], "/healthz", "alive"
			if ready {
				path, state = "/readyz", "ready"
			}
			if err := probe(cmd.Context(), "http://"+address+path); err != nil {
				return fmt.Errorf("no instance is %s at %s: %w", state, address, err)
			}
			_, err := fmt.Fprintln(cmd.OutOrStdout(), state)
			return err
		},
	}
	cmd.Flags().BoolVar(&ready, "ready", false, "ask whether it has also joined its consumer group")
	return cmd
}

func probe(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	// A transport of our own ignores HTTP_PROXY.
	response, err := (&http.Client{Transport: &http.Transport{}, Timeout: healthTimeout}).Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("it answers %s", response.Status)
	}
	_ = response.Body.Close()
	return err
}
