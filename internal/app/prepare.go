package app

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"tidemark/internal/fields"
	"tidemark/internal/format"
	"tidemark/internal/format/formats"
	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/task"
)

// Prepared is a job that has passed every check that needs no server.
type Prepared struct {
	Job      *job.Job
	Plan     *plan.Plan
	Warnings []string

	options  plan.Options
	decoders []func() format.Decoder // for each of the plan's inputs
	watches  []*fields.Watch         // likewise
	notices  func() []string
	tables   []preparedTable
}

// Prepare plans a job's query and checks the job against the plan.
func Prepare(j *job.Job) (*Prepared, error) { return prepare(j, false) }

func prepare(j *job.Job, oneTask bool) (*Prepared, error) {
	p := &Prepared{Job: j, options: j.PlanOptions(), Warnings: slices.Clone(j.Warnings)}
	// The consumer group lives in one cluster, and can place tasks only by that cluster's partitions.
	spansClusters := slices.ContainsFunc(slices.Collect(maps.Values(j.Inputs)), func(in job.Input) bool { return in.Kafka != nil && !in.IsTable() })
	if spansClusters && j.Repartition > 0 {
		return nil, fmt.Errorf("%s: repartition needs every input to be in the job's own Kafka cluster", j.Path)
	}
	if p.options.OneTask = oneTask || spansClusters; p.options.OneTask {
		p.options.Repartition = 0
	}
	// Only bounded runs ask for one task, and they write each result once.
	p.options.ReviseWithin, p.options.Settled = j.Ordering.Revises(), oneTask
	var err error
	if p.Plan, err = p.newPlan(); err != nil {
		return nil, err
	}
	problems := []error{p.checkInputs(), p.prepareTables(), p.checkTriggers()}
	for _, output := range p.Plan.Outputs {
		if err := p.checkOutput(output); err != nil {
			problems = append(problems, fmt.Errorf("output %s: %w", output.Alias, err))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, fmt.Errorf("%s: %w", j.Path, err)
	}
	p.warnOfUnused()
	return p, nil
}

func (p *Prepared) newPlan() (*plan.Plan, error) { return plan.Build(p.Job.Query, p.options) }

func (p *Prepared) checkInputs() error {
	topics := map[string]bool{}
	p.watches, p.notices = task.WatchFields(p.Plan)
	for i, input := range p.Plan.Inputs {
		settings := p.Job.Inputs[input.Alias]
		if input.TimestampBy != nil && p.Job.Ordering == nil {
			return job.MissingOrdering
		}
		if topics[settings.Topic] && p.Plan.Shape == plan.Repartitioned {
			return fmt.Errorf("a repartitioned job cannot read topic %s through two inputs; name one input twice in the query", settings.Topic)
		}
		topics[settings.Topic] = true
		options := settings.Format
		options.Respelled, options.Watch = input.Respelled, p.watches[i]
		newDecoder, err := formats.New(options, input.Paths)
		if err != nil {
			return fmt.Errorf("input %s: %w", input.Alias, err)
		}
		p.decoders = append(p.decoders, newDecoder)
	}
	return nil
}

func (p *Prepared) warnOfUnused() {
	for _, name := range slices.Sorted(maps.Keys(p.Job.Outputs)) {
		if !slices.ContainsFunc(p.Plan.Outputs, func(o *plan.Output) bool { return o.Alias == name }) {
			p.Warnings = append(p.Warnings, fmt.Sprintf("output %s: the query writes nothing to it", name))
		}
	}
}
