package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/sink"
	redissink "tidemark/internal/sink/redis"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// Replacing makes the run remove, once it has reached its end, the documents in its range that the query no longer
// gives. It fails if the run could not tell which those are.
func (b *Bounded) Replacing(ctx context.Context) error {
	for _, output := range b.Plan.Outputs {
		if err := b.checkReplaceable(ctx, output); err != nil {
			return fmt.Errorf("--replace cannot be used with output %s: %w", output.Alias, err)
		}
	}
	b.replaces = true
	return nil
}

func (b *Bounded) checkReplaceable(ctx context.Context, output *plan.Output) error {
	settings := b.Job.Outputs[output.Alias]
	switch {
	case settings.Sink().Traits().Appends:
		return errors.New("it appends, and rows that were appended cannot be taken back; run a copy of the job file that leaves this output out")
	case plan.UpdatesOf(output).Running:
		return fmt.Errorf("its rows change because %s, so they belong to no range; run a copy of the job file that leaves this output out", plan.UpdatesOf(output).Cause)
	case settings.Redis == nil || !settings.Redis.HoldsDocuments():
		return errors.New("only Redis hashes and JSON documents can be replaced; run a copy of the job file that leaves this output out")
	case output.Columns == nil || timeColumn(output, settings.Redis) == "":
		return errors.New("a document's key does not say whether it is in the range; the id needs a column that is System.Timestamp(), in a select list without *")
	}
	for name, other := range b.Job.Outputs {
		if other.Redis != nil && strings.HasPrefix(other.Redis.Prefix, settings.Redis.Prefix+":") {
			return fmt.Errorf("the keys of output %s begin with its prefix too", name)
		}
	}
	prefix := redissink.PrefixOf(b.servers.Redis, settings.Redis)
	if prefix == nil {
		return nil
	}
	owner, err := prefix.Owner(ctx)
	if err == nil && owner != "" && owner != b.Job.Name {
		return fmt.Errorf("job %s has written under the prefix %q too, and its documents would be removed; if it is retired, run `processor reset` on it first", owner, settings.Redis.Prefix)
	}
	return err
}

func timeColumn(output *plan.Output, options *redissink.Options) string {
	if i := slices.IndexFunc(options.ID, func(id string) bool { return nocase.Contains(output.TimeColumns, id) }); i >= 0 {
		return options.ID[i]
	}
	return ""
}

// removeStale leaves the documents from where the run's results are incomplete, since there it may lack a row.
func (b Bounded) removeStale(ctx context.Context, status task.Status) error {
	if !b.replaces {
		return nil
	}
	last := b.spec.To
	if b.Plan.Stateful {
		last = min(last, status.CompleteBefore-value.Tick)
	}
	for _, output := range b.Plan.Outputs {
		options, total := b.Job.Outputs[output.Alias].Redis, 0
		err := b.retry(ctx, func() error {
			generation, err := task.Generation(ctx, b.store)
			if err != nil {
				return err
			}
			removed, err := redissink.RemoveStale(ctx, b.servers.Redis, *options, redissink.Replaced{
				Output: sink.Output{Name: output.Alias, Columns: output.Columns}, TimeColumn: timeColumn(output, options), First: b.spec.From, Last: last,
				Writer: sink.Writer{Job: b.Job.Name, Run: b.spec.Run, Task: "replace", Owner: generation.String(), Generation: generation},
			})
			total += removed
			return err
		})
		if err != nil {
			return fmt.Errorf("output %s: %w", output.Alias, err)
		}
		b.servers.Log.Info("removed the documents that the query no longer gives", "output", output.Alias, "documents", total)
	}
	return nil
}
