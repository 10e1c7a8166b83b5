package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"tidemark/internal/app"
	"tidemark/internal/app/local"
	"tidemark/internal/job"
	"tidemark/internal/monitor/letters"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

func newPreviewCommand() *cobra.Command {
	var (
		preview app.Preview
		asJSON  bool
	)
	cmd := &cobra.Command{
		Use:   "preview JOB.yaml",
		Short: "Run a job over the last records of its topics and print its rows; changes nothing",
		Args:  oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			if preview.Last < 0 {
				return errors.New("--last cannot be negative")
			}
			return runPreview(cmd.Context(), args[0], preview, asJSON, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().Int64Var(&preview.Last, "last", 1000, "read the last `N` records of each partition")
	cmd.Flags().StringVar(&preview.Step, "step", "", "print the rows of the WITH step or the input with this `NAME`")
	cmd.Flags().BoolVar(&preview.Follow, "follow", false, "go on reading until interrupted")
	cmd.Flags().BoolVar(&asJSON, "json", false, `print lines of {"output": NAME, "row": {...}}`)
	return cmd
}

func runPreview(ctx context.Context, path string, preview app.Preview, asJSON bool, stdout, stderr io.Writer) error {
	j, err := job.Load(path)
	if err != nil {
		return err
	}
	var tables []*rowTable
	preview.Log = newLogger(slog.LevelWarn)
	preview.Output = func(name string) sink.Sink {
		if asJSON {
			return sink.Func(func(results *record.Results) error { return printJSONRows(stdout, name, results) })
		}
		table := &rowTable{output: name, columns: tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)}
		tables = append(tables, table)
		return sink.Func(func(results *record.Results) error {
			if table.add(results); preview.Follow {
				return table.print()
			}
			return nil
		})
	}
	reported := 0
	preview.DeadLetter = func(letter record.DeadLetter) {
		if reported++; reported <= local.MaxLocated {
			shown := letters.Show(&sink.StoredLetter{DeadLetter: letter})
			fmt.Fprintf(stderr, "%s: set aside (%s): %s\n", shown.Source, shown.Reason, shown.Detail)
		}
	}
	status, err := preview.Run(ctx, j)
	for _, table := range tables {
		err = errors.Join(err, table.print())
	}
	for _, notice := range status.Notices {
		fmt.Fprintln(stderr, "notice:", letters.Printable(notice))
	}
	if err == nil {
		fmt.Fprintln(stderr, status.Summary())
	}
	return err
}

func printJSONRows(w io.Writer, output string, results *record.Results) error {
	var lines []byte
	for i := range results.Rows.Len() {
		line := []value.Field{{Name: "output", Value: value.Text(output)}, {Name: "row", Value: value.Record(results.AppendFields(nil, i))}}
		if results.Versions[i].Deletes() {
			line = append(line, value.Field{Name: "deleted", Value: value.Bit(true)})
		}
		lines = append(value.AppendJSON(lines, value.Record(line)), '\n')
	}
	_, err := w.Write(lines)
	return err
}

// rowTable lines up the rows of one output. It starts a new heading wherever their columns change.
type rowTable struct {
	output  string
	columns *tabwriter.Writer
	heading []string
	lines   []string
}

func (t *rowTable) add(results *record.Results) {
	for i := range results.Rows.Len() {
		var names, cells []string
		for _, field := range results.AppendFields(nil, i) {
			cell := "NULL"
			if !field.Value.IsNull() {
				cell = string(value.AppendPlain(nil, field.Value))
			}
			names, cells = append(names, strings.Clone(letters.Printable(field.Name))), append(cells, letters.Excerpt(cell))
		}
		if !slices.Equal(names, t.heading) {
			t.heading, t.lines = names, append(t.lines, "", t.output+":", strings.Join(names, "\t"))
		}
		if results.Versions[i].Deletes() {
			cells = append(cells, "(deleted)")
		}
		t.lines = append(t.lines, strings.Join(cells, "\t"))
	}
}

// print writes the rows that were added since it last did.
func (t *rowTable) print() error {
	for _, line := range t.lines {
		fmt.Fprintln(t.columns, line)
	}
	t.heading, t.lines = nil, nil
	return t.columns.Flush()
}
