// Package execute runs test cases on the engine, and reports on them.
package execute

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tidemark/internal/app/local"
	"tidemark/internal/format"
	"tidemark/internal/nocase"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/sink/stdout"
	"tidemark/internal/suggest"
	"tidemark/internal/suite"
)

const maxNotes = 5

// Result is how a case went.
type Result struct {
	Failure error    // nil if it passed
	Notes   []string // on the records that were set aside, which often explain a missing row
}

// Case runs one case.
func Case(ctx context.Context, c *suite.Case) (result Result) {
	if c.Problem != nil {
		return Result{Failure: c.Problem}
	}
	scratch, err := os.MkdirTemp("", "tidemark-test-")
	if err != nil {
		return Result{Failure: err}
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	query, err := queryOf(c, scratch)
	if err != nil {
		return Result{Failure: err}
	}
	setAside := 0
	query.DeadLetter = func(letter record.DeadLetter, where string) {
		if setAside++; setAside <= maxNotes {
			where = strings.TrimPrefix(where, scratch+string(filepath.Separator))
			result.Notes = append(result.Notes, fmt.Sprintf("%s: set aside (%s): %s", where, letter.Reason, letter.Detail))
		}
	}
	if result.Failure = judge(ctx, c, query); setAside > maxNotes {
		result.Notes = append(result.Notes, fmt.Sprintf("and %d more set aside", setAside-maxNotes))
	}
	return result
}

func queryOf(c *suite.Case, scratch string) (local.Query, error) {
	inputs, inputErr := asFiles(c.Inputs, filepath.Join(scratch, "inputs"))
	references, referenceErr := asFiles(c.References, filepath.Join(scratch, "reference"))
	query := local.Query{Text: c.Query, Options: c.Options, Ordering: c.Ordering, Inputs: inputs, References: references}
	return query, errors.Join(inputErr, referenceErr)
}

// asFiles writes out the events that stand in the case itself, one a line, so that they are read as any file is.
func asFiles(sources map[string]suite.Data, dir string) (map[string]local.File, error) {
	files := map[string]local.File{}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	for name, data := range sources {
		if data.Path == "" {
			if len(data.Lines) == 0 { // an empty reference file would be taken for a half-written one
				data.Lines, data.Format = []byte("[]"), format.Options{}
			}
			data.Path = filepath.Join(dir, url.PathEscape(name)+".jsonl")
			if err := os.WriteFile(data.Path, data.Lines, 0o600); err != nil {
				return nil, err
			}
		}
		files[name] = local.File{Path: data.Path, Format: data.Format}
	}
	return files, nil
}

func judge(ctx context.Context, c *suite.Case, query local.Query) error {
	p, err := query.Plan()
	if c.ExpectError != "" {
		return judgeRefusal(c.ExpectError, err)
	}
	if err != nil {
		return err
	}
	written := map[string]*strings.Builder{}
	for _, output := range p.Outputs {
		written[output.Alias] = &strings.Builder{}
	}
	query.Output = func(name string) (sink.Sink, error) { return stdout.New(written[name]), nil }
	if _, err := local.Run(ctx, query); err != nil {
		return err
	}
	outputs := map[string][]suite.Row{}
	for name, lines := range written {
		if outputs[name], err = suite.ParseRows(lines.String()); err != nil {
			return err
		}
	}
	return errors.Join(checkNames(c, slices.Sorted(maps.Keys(outputs))), c.Check(outputs))
}

// checkNames catches a misspelt output, which would otherwise pass for one with no rows.
func checkNames(c *suite.Case, outputs []string) error {
	for _, name := range slices.Sorted(maps.Keys(c.Expect)) {
		if !nocase.Contains(outputs, name) {
			return fmt.Errorf("the query has no output %s%s", name, suggest.Hint(name, outputs))
		}
	}
	return nil
}

func judgeRefusal(word string, refusal error) error {
	switch {
	case refusal == nil:
		return fmt.Errorf("expected a refusal that names %q, but the query is accepted", word)
	case !strings.Contains(strings.ToLower(refusal.Error()), strings.ToLower(word)):
		return fmt.Errorf("expected a refusal that names %q, and got: %w", word, refusal)
	}
	return nil
}
