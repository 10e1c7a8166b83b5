// Package suite reads tests of queries, from case files and from ASA's testConfig.json, and compares rows.
// It runs nothing, so that the engine's own tests can use it; package execute does that.
package suite

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark/internal/format"
	"tidemark/internal/job"
	"tidemark/internal/nocase"
	"tidemark/internal/plan"
)

// Case is a query, its input, and what must come of them.
type Case struct {
	Name  string // the file, and for a suite the case's name in it
	Query string
	// Options holds what a job file or project adds to the query: scripts, deduplication, the window rule.
	Options            plan.Options
	Ordering           *job.Ordering // nil if no ordering rule applies
	Inputs, References map[string]Data

	Expect      map[string]Expected // by output; other outputs are not looked at
	ExpectError string              // a word of the refusal, if the query must be refused

	// Problem is why the case cannot run, such as a missing file. It fails alone; its suite goes on.
	Problem error
}

// Data is the events of one input: a file or, if Path is empty, JSON lines.
type Data struct {
	Path   string
	Lines  []byte
	Format format.Options
}

// Expected is the rows of one output.
type Expected struct {
	Rows       []Row
	Ignore     []string // columns left out of the comparison, in any letter case
	LowerNames bool     // names are compared in lower case
}

// Check compares the rows of each output, by its name in any letter case, with those expected.
func (c *Case) Check(outputs map[string][]Row) error {
	var problems []string
	for _, name := range slices.Sorted(maps.Keys(c.Expect)) {
		expected := c.Expect[name]
		got := outputs[nocase.Key(outputs, name)]
		if d := Compare(expected.prepare(expected.Rows), expected.prepare(got)); d != nil {
			problems = append(problems, fmt.Sprintf("output %s: %s", name, d))
		}
	}
	if problems != nil {
		return errors.New(strings.Join(problems, "\n"))
	}
	return nil
}

func (e Expected) prepare(rows []Row) []Row {
	prepared := make([]Row, len(rows))
	for i, row := range rows {
		prepared[i] = maps.Clone(row)
		if e.LowerNames {
			prepared[i] = lowered(row).(Row)
		}
		for _, name := range e.Ignore {
			delete(prepared[i], nocase.Key(prepared[i], name))
		}
	}
	return prepared
}

func lowered(v any) any { return rewrite(v, strings.ToLower, func(leaf any) any { return leaf }) }

// rewrite copies part of a row, with its names and its scalars converted.
func rewrite(v any, name func(string) string, scalar func(any) any) any {
	switch v := v.(type) {
	case Row:
		fields := make(Row, len(v))
		for key, field := range v {
			fields[name(key)] = rewrite(field, name, scalar)
		}
		return fields
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = rewrite(item, name, scalar)
		}
		return items
	}
	return scalar(v)
}

func readRows(path string) ([]Row, error) {
	text, err := job.ReadText(path)
	if err != nil {
		return nil, err
	}
	rows, err := ParseRows(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return rows, nil
}
