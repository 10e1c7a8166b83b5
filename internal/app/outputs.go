package app

import (
	"context"
	"fmt"
	"strings"

	"tidemark/internal/nocase"
	"tidemark/internal/plan"
	"tidemark/internal/sink"
	"tidemark/internal/stream"
	"tidemark/internal/suggest"
)

// checkOutput checks an output's settings against the query.
func (p *Prepared) checkOutput(output *plan.Output) error {
	options, described, err := p.sinkOf(output)
	if err != nil {
		return err
	}
	settings := p.Job.Outputs[output.Alias]
	traits := options.Traits()
	for _, column := range traits.Columns {
		if output.Columns != nil && !nocase.Contains(output.Columns, column) {
			return fmt.Errorf("the query gives it no column %s (it has %s)%s", column, strings.Join(output.Columns, ", "), suggest.Hint(column, output.Columns))
		}
		if traits.WarnOfNull && !settings.DropOnError && !nocase.Contains(output.NeverNull, column) {
			p.Warnings = append(p.Warnings, fmt.Sprintf(
				"output %s: %s can be null, and one such row would block its task; filter with IS NOT NULL, or set on_error: drop", output.Alias, column))
		}
	}
	if err := p.checkUpdates(output, settings); err != nil {
		return err
	}
	if fitter, ok := options.(sink.Fitter); ok {
		if err := fitter.Fit(described); err != nil {
			return err
		}
	}
	if err := p.checkWhenEmpty(output); err != nil {
		return err
	}
	if settings.Provisional > 0 {
		if err := stream.CheckProvisional(p.Plan, output, traits.ID); err != nil {
			return fmt.Errorf("provisional results are not possible: %w", err)
		}
	}
	return nil
}

// sinkOf gives an output's settings, and what the query says of it. Each call compiles delete_when anew, for one goroutine.
func (p *Prepared) sinkOf(output *plan.Output) (options sink.Options, described sink.Output, err error) {
	options, described = p.Job.Outputs[output.Alias].Sink(), sink.Output{Name: output.Alias, Columns: output.Columns, Kinds: p.Plan.Kinds[output.Alias]}
	if condition := options.Traits().DeleteWhen; condition != "" {
		if described.DeleteWhen, err = plan.RowCondition(condition); err != nil {
			err = fmt.Errorf("delete_when: %w", err)
		}
	}
	return options, described, err
}

// checkSinks refuses an output that its server could not take.
func (in *Instance) checkSinks(ctx context.Context) error {
	for _, output := range in.Plan.Outputs {
		options, described, err := in.sinkOf(output)
		if err == nil {
			err = options.Check(ctx, in.servers.forSinks(), described)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (in *Instance) newSink(output int, writer sink.Writer) (sink.Sink, error) {
	options, described, err := in.sinkOf(in.Plan.Outputs[output])
	if err != nil {
		return nil, err
	}
	writer.Updating = writer.Updating || in.Plan.Outputs[output].Deletes()
	return options.Open(in.servers.forSinks(), described, writer)
}
