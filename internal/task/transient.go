package task

import (
	"context"
	"log/slog"
	"slices"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/table"
	"tidemark/internal/value"
)

const transientRows = 2048

// Transient is a run in one task that joins no group and stores nothing, as for `query` and `preview`.
type Transient struct {
	Plan   *plan.Plan
	Rules  stream.Rules
	Log    source.Log
	Broker bool // as in Spec
	// Follow, if set, makes the run go on past the log's end, and says how each output takes the changes to its rows.
	// Otherwise each result is given once, as it finally stands.
	Follow []OutputSpec

	Output     func(name string) (sink.Sink, error)
	DeadLetter func(record.DeadLetter)
	Progress   func() // called a few times a second; optional

	// These are as in Dependencies.
	References References
	Tables     map[string]*table.Shared
	Notices    func() []string
	OverMemory func() int64
}

// Run reads the log and hands on the results.
func (t *Transient) Run(ctx context.Context) (Status, error) {
	spec := &Spec{
		NewPlan: func() (*plan.Plan, error) { return t.Plan, nil }, Rules: t.Rules, Outputs: t.Follow,
		Broker: t.Broker, From: value.Beginning, To: value.Never, Bounded: t.Follow == nil,
	}
	if spec.Bounded {
		spec.Rules, spec.Outputs = t.Rules.Settled(), slices.Repeat([]OutputSpec{{Appends: true, FinalOnly: true}}, len(t.Plan.Outputs))
	}
	return Run(ctx, spec, &Dependencies{
		NewLog:     func() source.Log { return t.Log },
		NewSink:    func(output int, _ sink.Writer) (sink.Sink, error) { return t.Output(t.Plan.Outputs[output].Alias) },
		NewLetters: func(sink.Writer) sink.DeadLetterWriter { return passedLetters(t.DeadLetter) },
		References: t.References, Tables: t.Tables, Notices: t.Notices, OverMemory: t.OverMemory,
		Log:      slog.New(slog.DiscardHandler),
		EmitRows: func() int { return transientRows },
		Publish: func(Status) {
			if t.Progress != nil {
				t.Progress()
			}
		},
	}, Of(t.Plan, record.InputPartition{}))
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
