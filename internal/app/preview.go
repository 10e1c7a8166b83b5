package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/refdata"
	"tidemark/internal/sink"
	"tidemark/internal/source"
	"tidemark/internal/source/kafka"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// Preview is a run over the last records of a job's topics. It joins no group and stores nothing.
type Preview struct {
	Last   int64  // records of each partition
	Step   string // if set, the WITH step or the input whose rows are given in place of the outputs'
	Follow bool   // go on reading, where the run would otherwise close its windows and end

	Output     func(name string) sink.Sink
	DeadLetter func(record.DeadLetter)
	Log        *slog.Logger
}

const previewRows = 2048

// Run reads the records and hands their results on.
func (v Preview) Run(ctx context.Context, j *job.Job) (task.Status, error) {
	p, err := v.prepare(j)
	if err != nil {
		return task.Status{}, err
	}
	inputsOnly := *p.Job
	inputsOnly.Outputs = nil
	servers, err := ConnectKafka(ctx, &inputsOnly, v.Log)
	if err != nil {
		return task.Status{}, err
	}
	defer servers.Close()
	if slices.ContainsFunc(p.referenceInputs(), func(in refdata.Input) bool { return in.Reference.RedisPrefix != "" }) {
		if servers.Redis, err = redisconn.Connect(ctx, p.Job.Redis, v.Log); err != nil {
			return task.Status{}, err
		}
	}
	references := refdata.NewStore(p.referenceInputs(), servers.Redis, nil, v.Log)
	if err := references.ReadOnce(ctx); err != nil {
		return task.Status{}, err
	}
	if slices.ContainsFunc(p.Inputs(servers), func(input kafka.Input) bool { return input.Topic == "" }) {
		return task.Status{}, errors.New("an input has no topic to read: only its trigger feeds it; to run the query on a file, use `processor query`")
	}
	if err := p.checkTopics(ctx, servers); err != nil {
		return task.Status{}, err
	}
	tables := p.newTables(servers)
	for _, shared := range tables {
		defer shared.Close()
	}
	spec := &task.Spec{
		NewPlan: func() (*plan.Plan, error) { return p.Plan, nil }, Rules: task.RulesOf(p.Job.Ordering).Settled(),
		Outputs: slices.Repeat([]task.OutputSpec{{Appends: true, FinalOnly: true}}, len(p.Plan.Outputs)),
		Broker:  true, From: value.Beginning, To: value.Never, Bounded: !v.Follow,
	}
	return task.Run(ctx, spec, &task.Dependencies{
		NewLog:     func() source.Log { return lastRecords{kafka.NewLog(p.Inputs(servers), v.Log), v.Last} },
		NewSink:    func(output int, _ sink.Writer) (sink.Sink, error) { return v.sinkOf(p.Plan.Outputs[output].Alias), nil },
		NewLetters: func(sink.Writer) sink.DeadLetterWriter { return passedLetters(v.DeadLetter) },
		References: references,
		Tables:     tables,
		Notices:    p.notices,
		Log:        slog.New(slog.DiscardHandler),
		Publish:    func(task.Status) {},
		EmitRows:   func() int { return previewRows },
	}, task.Of(p.Plan, record.InputPartition{}))
}

// stepOutput is the output that a preview adds for a step's rows.
const stepOutput = "the previewed step"

func (v Preview) prepare(j *job.Job) (*Prepared, error) {
	if v.Follow && j.Ordering.Revises() > 0 {
		return nil, errors.New("--follow prints rows that are final, and late events can revise these; leave it out to see them as they stand")
	}
	p, err := prepare(j, true)
	if err == nil && v.Step != "" {
		if p, err = p.withOutputOf(v.Step); err != nil {
			err = fmt.Errorf("--step %s: %w", v.Step, err)
		}
	}
	if err != nil {
		return nil, err
	}
	for _, output := range p.Plan.Outputs {
		if updates := plan.UpdatesOf(output); v.Follow && updates.Possible() && v.shows(output.Alias) {
			return nil, fmt.Errorf("--follow prints rows that are final, and these can change, because %s; leave it out to see them as they stand", updates.Cause)
		}
	}
	return p, nil
}

// withOutputOf plans the query with one more SELECT, which takes all that a step gives.
func (p *Prepared) withOutputOf(step string) (_ *Prepared, err error) {
	j := *p.Job
	j.Query += fmt.Sprintf("\nSELECT * INTO [%s] FROM [%s]", stepOutput, strings.ReplaceAll(step, "]", "]]"))
	with := &Prepared{Job: &j, options: p.options}
	with.options.Outputs, with.options.WhenEmpty = nil, nil
	if with.Plan, err = with.newPlan(); err != nil {
		return nil, err
	}
	if err := with.checkInputs(); err != nil {
		return nil, err
	}
	return with, with.prepareTables()
}

func (v Preview) shows(output string) bool { return v.Step == "" || output == stepOutput }

func (v Preview) sinkOf(output string) sink.Sink {
	switch {
	case !v.shows(output):
		return sink.Func(func(*record.Results) error { return nil })
	case v.Step != "":
		return v.Output(v.Step)
	default:
		return v.Output(output)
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

type passedLetters func(record.DeadLetter)

func (pass passedLetters) Append(_ context.Context, _ string, _ uint64, letters []record.DeadLetter) error {
	for _, letter := range letters {
		pass(letter)
	}
	return nil
}

func (passedLetters) Verify(context.Context) error { return nil }
func (passedLetters) Close()                       {}
