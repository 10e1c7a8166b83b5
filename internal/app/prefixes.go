package app

import (
	"context"
	"fmt"
	"iter"
	"time"

	"tidemark/internal/retry"
	redissink "tidemark/internal/sink/redis"
)

// prefixes gives each output that writes whole documents, by name.
func (in *Instance) prefixes() iter.Seq2[string, *redissink.Prefix] {
	return func(yield func(string, *redissink.Prefix) bool) {
		for _, output := range in.Plan.Outputs {
			if prefix := redissink.PrefixOf(in.servers.Redis, in.Job.Outputs[output.Alias].Redis); prefix != nil && !yield(output.Alias, prefix) {
				return
			}
		}
	}
}

// takePrefixes refuses a job's first run while another job writes whole documents under one of its prefixes.
// A job that has run before is only warned: stopping it would undo nothing.
func (in *Instance) takePrefixes(ctx context.Context, hasRun bool) error {
	for name, prefix := range in.prefixes() {
		first, err := prefix.Hold(ctx, in.Job.Name)
		owner := first
		// A hold that is not renewed runs out, so this ends.
		for err == nil && !hasRun && owner.Kept && owner.RenewedAt == first.RenewedAt {
			if err = retry.Sleep(ctx, 250*time.Millisecond); err == nil {
				owner, err = prefix.Hold(ctx, in.Job.Name)
			}
		}
		const advice = "use another prefix, or share the documents with `merge: true` on both hashes"
		switch text := in.Job.Outputs[name].Redis.Prefix; {
		case err != nil:
			return err
		case owner.Kept && !hasRun:
			return retry.Permanent(fmt.Errorf("output %s: job %s is running and writes whole documents under the prefix %q too, so each would overwrite the other's; "+
				"%s; or stop that job first, if this one replaces it", name, owner.Job, text, advice))
		case owner.Job != "" && owner.Job != in.Job.Name:
			in.servers.Log.Warn("another job has written whole documents under this prefix, and if both run each overwrites the other's; "+advice,
				"output", name, "prefix", text, "other_job", owner.Job)
		}
	}
	return nil
}

func (in *Instance) renewPrefixes(ctx context.Context) {
	for _, prefix := range in.prefixes() {
		if _, err := prefix.Hold(ctx, in.Job.Name); err != nil {
			return
		}
	}
}

func (in *Instance) releasePrefixes(ctx context.Context) error {
	for _, prefix := range in.prefixes() {
		if err := prefix.Release(ctx, in.Job.Name); err != nil {
			return err
		}
	}
	return nil
}
