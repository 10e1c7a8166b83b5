package stdout

import (
	"context"
	"os"

	"tidemark/internal/sink"
)

// Options is an output to standard output, which has no settings.
type Options struct{}

// Traits implements sink.Options.
func (Options) Traits() sink.Traits { return sink.Traits{Appends: true} }

// Destination implements sink.Options.
func (Options) Destination() string { return "standard output" }

// Check implements sink.Options.
func (Options) Check(context.Context, sink.Servers, sink.Output) error { return nil }

// Open implements sink.Options.
func (Options) Open(sink.Servers, sink.Output, sink.Writer) (sink.Sink, error) {
	return New(os.Stdout), nil
}
