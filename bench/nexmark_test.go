package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tidemark/internal/app/local"
	jobfile "tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	"tidemark/internal/sink/stdout"
)

// someAuctions has the fields of Beam's events, which need a JVM: each second a person, an auction and five bids.
func someAuctions() string {
	var lines strings.Builder
	rng := rand.New(rand.NewPCG(1, 1))
	for id := 100; id < 130; id++ {
		at := time.Date(2026, 1, 1, 0, 0, id, 0, time.UTC)
		begin := fmt.Sprintf(`{"ts":%q,"EventEnqueuedUtcTime":%[1]q,"extra":"abc","kind":`, at.Format(time.RFC3339))
		fmt.Fprintf(&lines, `%s"person","id":%d,"name":"Ana","city":"Bend","state":"OR"}`+"\n", begin, id)
		fmt.Fprintf(&lines, `%s"auction","id":%d,"itemName":"lamp","description":"old","initialBid":1,"reserve":2,"expires":%q,"seller":%[2]d,"category":%[4]d}`+"\n",
			begin, id, at.Add(time.Second).Format(time.RFC3339), 10+id%2)
		for range 5 {
			fmt.Fprintf(&lines, `%s"bid","auction":%d,"bidder":%d,"price":%d,"channel":"c","url":"https://host/a/b/c/item.htm?channel_id=7"}`+"\n",
				begin, id-rng.IntN(2), rng.IntN(9), rng.IntN(2_000_000))
		}
	}
	return lines.String()
}

func TestEveryNexmarkQueryGivesRows(t *testing.T) {
	l := &lab{scratch: t.TempDir()}
	must := func(t *testing.T, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	events, err := l.write("events.jsonl", someAuctions())
	must(t, err)
	must(t, l.writeLabels())
	for _, q := range nexmarkQueries {
		t.Run(q.name, func(t *testing.T) {
			path, err := l.write("job.yaml", nexmarkRun{q, "events", "results"}.jobText("localhost:9092", "redis://localhost"))
			must(t, err)
			loaded, err := jobfile.Load(path)
			must(t, err)
			planned, err := plan.Build(loaded.Query, loaded.PlanOptions())
			must(t, err)
			if changes := plan.UpdatesOf(planned.Outputs[0]).Possible(); changes != (q.id != nil) {
				t.Errorf("whether its rows can change is %v, and its id is %v", changes, q.id)
			}
			var rows strings.Builder
			query := local.Query{
				Text: loaded.Query, Inputs: map[string]local.File{"events": {Path: events}},
				Output:     func(string) (sink.Sink, error) { return stdout.New(&rows), nil },
				DeadLetter: func(letter record.DeadLetter, _ string) { t.Error(letter.Detail) },
			}
			if strings.Contains(q.query, "labels") {
				query.References = map[string]local.File{"labels": {Path: filepath.Join(l.scratch, "labels.csv")}}
			}
			_, err = local.Run(t.Context(), query)
			if must(t, err); rows.Len() == 0 || strings.Contains(rows.String(), "null") {
				t.Errorf("want rows with no NULL, got:\n%s", rows.String())
			}
		})
	}
}

func TestRowsHaveOneDigestHoweverTheyAreSpelledAndOrdered(t *testing.T) {
	of := func(rows ...string) (d digest) {
		for _, row := range rows {
			if err := d.addJSON("", []byte(row)); err != nil {
				t.Fatal(err)
			}
		}
		return d
	}
	want := of(`{"n":12000000,"t":"2026-01-01T00:00:01.5000000Z"}`, `{"n":2.5,"t":"x"}`)
	if of(`{"t":"x","n":2.50}`, `{"n":1.2E7,"t":"2026-01-01T00:00:01.5"}`) != want {
		t.Error("spelling or order changed the digest")
	}
	if of(`{"n":2.5,"t":"2026-01-01T00:00:01.5000000Z"}`, `{"n":12000000,"t":"x"}`) == want {
		t.Error("two rows swapped a value, and the digest is the same")
	}
}
