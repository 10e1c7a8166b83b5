package app

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"time"

	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/refdata"
	"tidemark/internal/sink"
	"tidemark/internal/source/kafka"
	"tidemark/internal/sql"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// Sample is a copy of the last records of a job's streams, over which any query can be previewed again and again.
// One goroutine uses it at a time.
type Sample struct {
	At      time.Time
	Streams []string // the inputs that have a topic, sorted

	job     *job.Job
	servers *Servers
	copied  *logCopy
	// The reference data of the last run, and its names.
	references *refdata.Store
	referenced []string
}

// TakeSample copies about so many records of each stream, in equal parts from its partitions.
func TakeSample(ctx context.Context, j *job.Job, records int64, log *slog.Logger) (_ *Sample, err error) {
	s := &Sample{At: time.Now(), job: j}
	for _, name := range slices.Sorted(maps.Keys(j.Inputs)) {
		if input := j.Inputs[name]; input.Reference == nil && input.Topic != "" {
			s.Streams = append(s.Streams, name)
		}
	}
	if s.Streams == nil {
		return nil, errNoTopic
	}
	if s.servers, err = connectInputs(ctx, j, log); err != nil {
		return nil, err
	}
	if err := s.copyStreams(ctx, records); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Sample) copyStreams(ctx context.Context, records int64) error {
	p, err := s.wholeEvents(s.Streams...)
	if err != nil {
		return err
	}
	if err := p.checkTopics(ctx, s.servers); err != nil {
		return err
	}
	inputs := p.Inputs(s.servers)
	for i := range inputs {
		inputs[i].NewDecoder, inputs[i].Headers = nil, true
	}
	log := kafka.NewLog(inputs, s.servers.Log)
	defer log.Close()
	s.copied, err = copyLog(ctx, log, p.Plan, records)
	return err
}

// wholeEvents plans a query that passes on every event of some streams, whatever the job's own would do.
func (s *Sample) wholeEvents(streams ...string) (*Prepared, error) {
	whole := &job.Job{Inputs: map[string]job.Input{}}
	for i, name := range streams {
		input := s.job.Inputs[name]
		input.Deduplicate, input.PartitionKey = nil, ""
		whole.Inputs[name] = input
		whole.Query += fmt.Sprintf("SELECT * INTO [events %d] FROM %s\n", i, sql.Bracket(name))
	}
	options := whole.PlanOptions()
	options.OneTask = true
	return planInputs(whole, options)
}

// Fits reports whether a job reads what the sampled one did.
func (s *Sample) Fits(j *job.Job) bool {
	return reflect.DeepEqual([]any{j.Kafka, j.Redis, j.Inputs}, []any{s.job.Kafka, s.job.Redis, s.job.Inputs})
}

// Preview is Preview.Run over the sample, for a job that Fits. It also gives the job's warnings.
func (s *Sample) Preview(ctx context.Context, j job.Job, v Preview) (_ task.Status, warnings []string, err error) {
	j.Inputs = s.job.Inputs // the servers are known by the addresses of these settings
	p, err := v.prepare(&j)
	if err == nil {
		err = p.checkTables(ctx, s.servers)
	}
	if err != nil {
		return task.Status{}, nil, err
	}
	var referenced []string
	for _, input := range p.referenceInputs() {
		referenced = append(referenced, input.Alias)
	}
	if s.references == nil || !slices.Equal(referenced, s.referenced) {
		references, err := p.readReferences(ctx, s.servers)
		if err != nil {
			return task.Status{}, nil, err
		}
		s.references, s.referenced = references, referenced
	}
	status, err := s.run(ctx, p, v)
	return status, p.Warnings, err
}

// run fails if the context ends, and does so at once: there is no checkpoint to wait for.
func (s *Sample) run(ctx context.Context, p *Prepared, v Preview) (task.Status, error) {
	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	defer context.AfterFunc(ctx, func() { stop(task.ErrLost) })()
	status, err := v.run(running, p, s.servers, s.references, s.copied.open(p.Plan, p.Inputs(s.servers)))
	if err == nil && status.Phase != task.Done {
		err = context.Cause(ctx)
	}
	return status, err
}

// Rows gives an input's contents in order. Those of a stream are its sampled events, as SELECT * has them.
// Reference data is read afresh, and a table is all the records of its topic. Visit must copy what it keeps.
func (s *Sample) Rows(ctx context.Context, input string, visit func([]value.Field)) error {
	switch settings := s.job.Inputs[input]; {
	case settings.IsTable():
		return s.tableRows(ctx, input, visit)
	case settings.Reference != nil:
		return s.referenceRows(ctx, input, visit)
	}
	p, err := s.wholeEvents(input)
	if err != nil {
		return err
	}
	var fields []value.Field
	rows := sink.Func(func(results *record.Results) error {
		for i := range results.Rows.Len() {
			fields = append(fields[:0], results.Rows.Row(i)[0].Fields()...)
			visit(fields)
		}
		return nil
	})
	_, err = s.run(ctx, p, Preview{Output: func(string) sink.Sink { return rows }, DeadLetter: func(record.DeadLetter) {}})
	return err
}

// maxTableRecords is more than a case file has room for.
const maxTableRecords = 10_000_000

func (s *Sample) tableRows(ctx context.Context, input string, visit func([]value.Field)) error {
	settings := s.job.Inputs[input]
	stream := job.Input{Topic: settings.Reference.Topic, Kafka: settings.Kafka, Format: settings.Format}
	stream.Format.TombstoneRows = stream.Format.Name != "debezium" // whose deletions come before their tombstones
	table := &Sample{Streams: []string{input}, job: &job.Job{Inputs: map[string]job.Input{input: stream}}, servers: s.servers}
	if err := table.copyStreams(ctx, maxTableRecords); err != nil {
		return err
	}
	return table.Rows(ctx, input, visit)
}

func (s *Sample) referenceRows(ctx context.Context, input string, visit func([]value.Field)) error {
	p := &Prepared{Job: s.job, Plan: &plan.Plan{References: []*plan.Reference{{Alias: input}}}}
	references, err := p.readReferences(ctx, s.servers)
	if err != nil {
		return err
	}
	versions := references.Latest(input)
	if len(versions) == 0 {
		return nil
	}
	rows, err := references.Load(ctx, versions[len(versions)-1].Digest)
	for _, row := range rows {
		visit(row.Fields())
	}
	return err
}

// Close drops the connections.
func (s *Sample) Close() { s.servers.Close() }
