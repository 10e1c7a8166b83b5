package sink

import (
	"context"

	"tidemark/internal/record"
	"tidemark/internal/retry"
)

// Func is a sink that shows results to a function, which must copy what it keeps. An error from it ends the run.
type Func func(results *record.Results) error

// Write implements Sink.
func (f Func) Write(_ context.Context, results *record.Results, _ bool) ([]Rejection, error) {
	if err := f(results); err != nil {
		return nil, retry.Permanent(err)
	}
	return nil, nil
}

// Verify implements Sink.
func (Func) Verify(context.Context) error { return nil }

// Close implements Sink.
func (Func) Close() {}
