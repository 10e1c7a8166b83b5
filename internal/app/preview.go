package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/refdata"
	"tidemark/internal/sink"
	"tidemark/internal/source"
	"tidemark/internal/source/kafka"
	"tidemark/internal/sql"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// Preview is a run over the last records of a job's topics. It joins no group and stores nothing.
type Preview struct {
	Last int64  // records of each partition
	Step string // if set, the WITH step or the input whose rows are given in place of the outputs'
	// Follow goes on reading, where the run would otherwise close its windows and end. A row that changes is then
	// given again, or as a deletion.
	Follow bool

	Output     func(name string) sink.Sink
	DeadLetter func(record.DeadLetter)
	Log        *slog.Logger
}

// Run reads the records and hands their results on.
func (v Preview) Run(ctx context.Context, j *job.Job) (task.Status, error) {
	p, err := v.prepare(j)
	if err != nil {
		return task.Status{}, err
	}
	servers, err := connectInputs(ctx, j, v.Log)
	if err != nil {
		return task.Status{}, err
	}
	defer servers.Close()
	references, err := p.readReferences(ctx, servers)
	if err != nil {
		return task.Status{}, err
	}
	if err := p.checkTopics(ctx, servers); err != nil {
		return task.Status{}, err
	}
	return v.run(ctx, p, servers, references, lastRecords{kafka.NewLog(p.Inputs(servers), v.Log), v.Last})
}

var errNoTopic = errors.New("an input has no topic to read: only its trigger feeds it; to run the query on a file, use `processor query`")

func (v Preview) run(ctx context.Context, p *Prepared, servers *Servers, references *refdata.Store, log source.Log) (task.Status, error) {
	if slices.ContainsFunc(p.Inputs(servers), func(input kafka.Input) bool { return input.Topic == "" }) {
		return task.Status{}, errNoTopic
	}
	run := task.Transient{
		Plan: p.Plan, Rules: task.RulesOf(p.Job.Ordering), Log: log, Broker: true, Output: v.sinkOf, DeadLetter: v.DeadLetter,
		References: references, Tables: p.newTables(servers), Notices: p.notices, OverMemory: overMemory,
	}
	for _, shared := range run.Tables {
		defer shared.Close()
	}
	for i := 0; v.Follow && i < len(p.Plan.Outputs); i++ {
		run.Follow = append(run.Follow, task.OutputSpec{Appends: true, RowID: p.Job.Outputs[p.Plan.Outputs[i].Alias].Sink().Traits().RowID})
	}
	return run.Run(ctx)
}

// connectInputs reaches only the clusters that a job reads from.
func connectInputs(ctx context.Context, j *job.Job, log *slog.Logger) (*Servers, error) {
	inputsOnly := *j
	inputsOnly.Outputs = nil
	return ConnectKafka(ctx, &inputsOnly, log)
}

// readReferences reads the query's reference data once, and connects to Redis if some of it is there.
func (p *Prepared) readReferences(ctx context.Context, servers *Servers) (_ *refdata.Store, err error) {
	inputs := p.referenceInputs()
	if servers.Redis == nil && slices.ContainsFunc(inputs, func(in refdata.Input) bool { return in.Reference.RedisPrefix != "" }) {
		if servers.Redis, err = redisconn.Connect(ctx, p.Job.Redis, servers.Log); err != nil {
			return nil, err
		}
	}
	references := refdata.NewStore(inputs, servers.Redis, nil, servers.Log)
	return references, references.ReadOnce(ctx)
}

// stepOutput is the output that a preview adds for a step's rows.
const stepOutput = "the previewed step"

func (v Preview) prepare(j *job.Job) (*Prepared, error) {
	p, err := prepare(j, !v.Follow)
	if err != nil {
		return nil, err
	}
	options := p.options
	options.OneTask, options.Repartition = true, 0
	switch {
	case v.Step != "":
		if p, err = v.planStep(*j, options); err != nil {
			return nil, fmt.Errorf("the rows of %s cannot be shown: %w", v.Step, err)
		}
	case v.Follow:
		return planInputs(j, options)
	}
	return p, nil
}

// planStep plans the query with one more SELECT, which takes all that a step gives.
func (v Preview) planStep(j job.Job, options plan.Options) (*Prepared, error) {
	j.Query += fmt.Sprintf("\nSELECT * INTO %s FROM %s", sql.Bracket(stepOutput), sql.Bracket(v.Step))
	options.Outputs, options.WhenEmpty = nil, nil
	p, err := planInputs(&j, options)
	if err != nil {
		return nil, err
	}
	for _, output := range p.Plan.Outputs {
		if updates := plan.UpdatesOf(output); v.Follow && output.Alias == stepOutput && updates.Possible() {
			return nil, fmt.Errorf("they change because %s, and only an output has an id by which to follow them; leave out --step or --follow", updates.Cause)
		}
	}
	return p, nil
}

// planInputs is prepare without the checks of outputs and triggers.
func planInputs(j *job.Job, options plan.Options) (_ *Prepared, err error) {
	p := &Prepared{Job: j, options: options}
	if p.Plan, err = p.newPlan(); err != nil {
		return nil, err
	}
	return p, errors.Join(p.checkInputs(), p.prepareTables())
}

func (v Preview) sinkOf(output string) (sink.Sink, error) {
	switch {
	case v.Step == "":
		return v.Output(output), nil
	case output == stepOutput:
		return v.Output(v.Step), nil
	default:
		return sink.Func(func(*record.Results) error { return nil }), nil
	}
}

// lastRecords is a log whose partitions begin so many offsets before their ends.
type lastRecords struct {
	*kafka.Log
	count int64
}

func (l lastRecords) Locate(ctx context.Context, partition record.InputPartition, from value.Time) (source.Extent, error) {
	extent, err := l.Log.Locate(ctx, partition, from)
	if start := extent.End - l.count; start > extent.Start {
		extent.Start, extent.Trimmed = start, true
	}
	return extent, err
}
