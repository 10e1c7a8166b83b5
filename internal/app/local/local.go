// Package local runs a query over files, for `query` and `test`.
package local

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/job"
	"tidemark/internal/objectstore"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	filesource "tidemark/internal/source/file"
	"tidemark/internal/stream"
	"tidemark/internal/table"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// Query is a query and the files to run it on.
type Query struct {
	Text               string
	Options            plan.Options // Run fills in the names of the inputs and references
	Inputs, References map[string]File
	Ordering           *job.Ordering // nil applies no rule, and takes events in timestamp order

	// Output makes the sink for each output of the query.
	Output func(name string) (sink.Sink, error)
	// DeadLetter hears of each record or row that could not be used, with its file and line if it has one.
	DeadLetter func(letter record.DeadLetter, where string)
	// Progress, if set, hears how many of the files' bytes have been read. Total is 0 if it is not known.
	Progress func(read, total int64)
}

// File is a file of events or reference data.
type File struct {
	Store  *objectstore.Store // nil for a local file
	Path   string
	Format format.Options
}

// Summary counts what a run did.
type Summary = task.Status

// Plan compiles the query as Run does.
func (q *Query) Plan() (*plan.Plan, error) {
	options := q.Options
	options.Broker, options.OneTask, options.Repartition, options.Inputs = false, true, 0, nil
	options.ReviseWithin, options.Settled = q.Ordering.Revises(), true
	// The results are a list of rows, and a deletion is none.
	options.WhenEmpty = maps.Clone(options.WhenEmpty)
	maps.DeleteFunc(options.WhenEmpty, func(_ string, mode plan.WhenEmpty) bool { return mode == plan.WhenEmptyDelete })
	options.References = slices.Sorted(maps.Keys(q.References))
	for _, name := range slices.Sorted(maps.Keys(q.Inputs)) {
		input := plan.InputOptions{Name: name}
		for _, given := range q.Options.Inputs {
			if strings.EqualFold(given.Name, name) {
				input.DeduplicateBy, input.DeduplicateWithin = given.DeduplicateBy, given.DeduplicateWithin
			}
		}
		options.Inputs = append(options.Inputs, input)
	}
	return plan.Build(q.Text, options)
}

// Run runs the query to the end of its files.
func Run(ctx context.Context, q Query) (Summary, error) {
	p, err := q.Plan()
	if err != nil {
		return Summary{}, err
	}
	references, tables, err := readReferences(ctx, p, q.References)
	if err != nil {
		return Summary{}, err
	}
	var inputs []filesource.File
	watches, notices := task.WatchFields(p)
	for i, input := range p.Inputs {
		file := q.Inputs[input.Alias]
		inputs = append(inputs, filesource.File{
			Store: file.Store, Path: file.Path, Input: i, Format: file.Format, Paths: input.Paths, Width: input.Width, Respelled: input.Respelled, Watch: watches[i],
		})
		if by := input.TimestampBy; by != nil && by.Column >= 0 && by.Column < len(input.Paths) && len(input.Declared) == 0 {
			inputs[i].Times = []int{by.Column}
		}
	}
	files, err := filesource.OpenFiles(inputs)
	if err != nil {
		return Summary{}, err
	}
	run := task.Transient{
		Plan: p, Rules: task.RulesOf(q.Ordering), Log: files, Output: q.Output, DeadLetter: q.locating(p, files),
		References: references, Tables: tables, Notices: notices,
	}
	if q.Ordering == nil {
		run.Rules = stream.Rules{Off: true}
	}
	if q.Progress != nil {
		run.Progress = func() { q.Progress(files.Progress()) }
	}
	summary, err := run.Run(ctx)
	if err == nil && summary.Phase != task.Done {
		err = context.Cause(ctx)
	}
	return summary, err
}

// references is reference data that never changes. Its name serves as its digest.
type references map[string][]value.Value

func readReferences(ctx context.Context, p *plan.Plan, files map[string]File) (references, map[string]*table.Shared, error) {
	all, tables := references{}, map[string]*table.Shared{}
	for _, reference := range p.References {
		file := files[reference.Alias]
		rows, err := filesource.ReadReference(ctx, file.Store, file.Path, file.Format)
		if err != nil {
			return nil, nil, err
		}
		if reference.Table == nil {
			all[reference.Alias] = rows
		} else if tables[reference.Alias], err = table.FromRecords(table.NewSchema(p, reference, file.Format.Name), rows); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", file.Path, err)
		}
	}
	return all, tables, nil
}

func (references) Latest(alias string) []task.Version {
	return []task.Version{{From: value.Beginning, Digest: alias}}
}

func (r references) Load(_ context.Context, digest string) ([]value.Value, error) {
	return r[digest], nil
}

// Keep has nothing to do: a run over files has no later owner.
func (references) Keep(context.Context, string) (bool, error) { return false, nil }

// Size is not counted: a run over files reports no sizes.
func (references) Size(string) int { return 0 }

// Refuse is never called: only a refresh can be refused.
func (references) Refuse(string, error) {}
