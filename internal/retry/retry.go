// Package retry tells errors that time may cure from those that it cannot, and retries the former.
package retry

import (
	"context"
	"errors"
	"time"
)

type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

// Permanent marks an error that retrying cannot cure, such as refused credentials or a damaged checkpoint.
// Its message should give the cause and the way out.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanent{err}
}

// IsPermanent reports whether err was marked by Permanent.
func IsPermanent(err error) bool { return errors.As(err, new(permanent)) }

// Backoff is the pause before the nth retry, from 0: it doubles from 20 ms to 2 s.
func Backoff(n int) time.Duration { return min(20*time.Millisecond<<min(n, 7), 2*time.Second) }

// Sleep waits for d, or until the context ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Do calls attempt until it succeeds, fails permanently or the context ends. Failed hears of each other failure.
func Do(ctx context.Context, attempt func() error, failed func(error)) error {
	for n := 0; ; n++ {
		err := attempt()
		if err == nil || IsPermanent(err) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		failed(err)
		if err := Sleep(ctx, Backoff(n)); err != nil {
			return err
		}
	}
}
