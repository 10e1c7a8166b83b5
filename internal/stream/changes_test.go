package stream

import (
	"fmt"
	"slices"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// changesThrough pushes rows of (id, n) through the stateless operators of a query whose rows are taken to change.
func changesThrough(t *testing.T, options OutputOptions, running bool, push func(give func(id string, n int64, order record.RowOrder))) (written []string) {
	p, err := plan.Build("SELECT id, n, System.Timestamp() AS at FROM input WHERE id > '' AND n < 100", plan.Options{Bare: true})
	if err != nil {
		t.Fatal(err)
	}
	e := New(Config{
		Plan: p, Outputs: []OutputOptions{options}, From: value.Beginning, To: value.Never, EmitRows: func() int { return 2 },
		Emit: func(_ int, results *record.Results) {
			for i, v := range results.Versions {
				row := results.Rows.Row(i)
				written = append(written, fmt.Sprintf("%s=%d at %d, as of %d.%d, deleted %t", row[0].Text(), row[1].Bigint(), int64(row[2].Datetime()), int64(v.AsOf), v.Revision, v.Deleted))
			}
		},
	})
	out := e.outputs[0]
	out.updates, out.options.Ordered, out.waits = plan.Updates{Cause: "a test says so", Running: running}, true, true
	if options.FinalOnly {
		out.final = newFinalRows(out)
	}
	e.Open(record.InputPartition{}, false)
	push(func(id string, n int64, order record.RowOrder) {
		e.graph.entries[0].Push(&record.Batch{Width: 2, Values: []value.Value{value.Text(id), value.Bigint(n)}, Orders: []record.RowOrder{order}})
	})
	e.partitions[0].watermark = 1000
	e.Finish(record.InputPartition{})
	e.Advance()
	e.Flush()
	return written
}

func TestRetractionsBecomeRewritesAndDeletions(t *testing.T) {
	first := record.RowOrder{Time: 10}
	push := func(give func(string, int64, record.RowOrder)) {
		for at, step := range [][2]struct {
			id string
			n  int64
		}{
			{{"a", 1}, {"a", 2}},   // a rewrite
			{{"a", 2}, {"a", 2}},   // no change
			{{"a", 2}, {"b", 2}},   // another id
			{{"b", 2}, {"b", 100}}, // the filter no longer holds
			{{"b", 100}, {"b", 3}},
		} {
			give(step[1].id, step[1].n, first.AddedAt(value.Time(21+at)))
			give(step[0].id, step[0].n, first.RetractedAt(value.Time(21+at)))
		}
		give("a", 1, first)
	}
	for name, c := range map[string]struct {
		options OutputOptions
		running bool
		want    []string
	}{
		"corrected": {OutputOptions{RowID: []string{"ID"}}, false, []string{
			"a=1 at 10, as of 10.0, deleted false", "a=2 at 10, as of 10.21, deleted false", "a=2 at 10, as of 10.23, deleted true",
			"b=2 at 10, as of 10.23, deleted false", "b=2 at 10, as of 10.24, deleted true", "b=3 at 10, as of 10.25, deleted false",
		}},
		"running, in one document": {OutputOptions{}, true, []string{
			"a=1 at 10, as of 10.0, deleted false", "a=2 at 10, as of 21.0, deleted false",
			"b=2 at 10, as of 23.0, deleted false", "b=2 at 10, as of 24.0, deleted true", "b=3 at 10, as of 25.0, deleted false",
		}},
		"final": {OutputOptions{FinalOnly: true}, false, []string{"b=3 at 10, as of 10.0, deleted false"}},
	} {
		if got := changesThrough(t, c.options, c.running, push); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
