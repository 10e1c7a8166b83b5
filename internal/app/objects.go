package app

import (
	"context"
	"time"

	"tidemark/internal/retry"
)

const sweepEvery = 10 * time.Minute

// sweepObjects deletes the segments in object storage that are no longer needed, until the context ends.
func (in *Instance) sweepObjects(ctx context.Context) {
	for err := error(nil); err == nil; err = retry.Sleep(ctx, sweepEvery) {
		if err := in.store.Sweep(ctx); err != nil && ctx.Err() == nil {
			in.servers.Log.Warn("old segments stay in object storage for now", "error", err.Error())
		}
	}
}
