//go:build unix

package task

import (
	"context"
	"flag"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/stream"
	"tidemark/internal/table"
	"tidemark/internal/value"
)

var tableRows = flag.Int64("table-rows", 100_000, "how many rows BenchmarkTableSharedBy16Tasks joins")

// numberedRows is a topic whose record n is the row of device n, already decoded.
type numberedRows struct {
	source.Log
	next int64
}

func (*numberedRows) Ends(context.Context, int) ([]int64, error) { return []int64{*tableRows}, nil }
func (*numberedRows) Open(record.InputPartition, int64, string)  {}
func (*numberedRows) Close()                                     {}

func (*numberedRows) Locate(context.Context, record.InputPartition, value.Time) (source.Extent, error) {
	return source.Extent{}, nil
}

func (l *numberedRows) Next(ctx context.Context, _ []record.InputPartition, wait time.Duration) (*source.Chunk, error) {
	if l.next == *tableRows {
		return nil, retry.Sleep(ctx, wait)
	}
	chunk := &source.Chunk{Next: min(l.next+1024, *tableRows), Events: record.Events{Width: 3}}
	for ; l.next < chunk.Next; l.next++ {
		chunk.Events.Messages = append(chunk.Events.Messages, record.Message{Offset: l.next, Key: strconv.AppendInt(nil, l.next, 10), Events: 1})
		chunk.Events.Values = append(chunk.Events.Values, value.Bigint(l.next), value.Text("site-"+strconv.FormatInt(l.next%1000, 10)), value.Bigint(l.next))
	}
	return chunk, nil
}

// countingJournal measures the answers, and keeps none.
type countingJournal struct {
	noJournal
	bytes *atomic.Int64
}

func (j countingJournal) record(o op) { j.bytes.Add(int64(len(o.name))) }

func userTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano())
}

// Each task joins decoded events, whose keys are spread evenly over the table, and encodes the answers for its journal.
// One iteration is five million events, so run it with -benchtime 1x.
func BenchmarkTableSharedBy16Tasks(b *testing.B) {
	const tasks, chunkEvents = 16, 1024
	newPlan := func() *plan.Plan {
		p, err := plan.Build("SELECT r.site FROM a JOIN r ON a.device = r.id WHERE r.site = 'none'", plan.Options{
			Broker: true, Inputs: []plan.InputOptions{{Name: "a"}}, References: []string{"r"}, Tables: map[string]plan.TableOptions{"r": {Key: []string{"id"}}},
		})
		if err != nil {
			b.Fatal(err)
		}
		return p
	}
	p, log, empty, began := newPlan(), slog.New(slog.DiscardHandler), liveBytes(), userTime(b)
	shared := table.New(table.Source{Schema: table.NewSchema(p, p.References[0], "json"), Log: log, NewLog: func() table.Log { return new(numberedRows) }})
	defer shared.Close()
	if _, err := shared.Open(value.Never).Hold(b.Context(), true, func() error { return nil }); err != nil {
		b.Fatal(err)
	}
	loading := userTime(b) - began
	deps := &Dependencies{Log: log, Tables: map[string]*table.Shared{"r": shared}, Store: struct{ checkpoint.Store }{}, NewLog: func() source.Log { return nil }}
	width, column := p.Inputs[0].Width, slices.IndexFunc(p.Inputs[0].Paths, func(path []string) bool { return len(path) == 1 })
	var journalled atomic.Int64
	var running sync.WaitGroup
	attempts, chunks := make([]*attempt, tasks), 300*b.N
	runtime.GC()
	b.ResetTimer()
	began = userTime(b)
	for i := range attempts {
		t := newAttempt(newTask(b.Context(), b.Context(), &Spec{}, deps, ID{}), newPlan())
		t.engine = stream.New(stream.Config{Plan: t.plan, Broker: true, From: value.Beginning, To: value.Never, Outputs: make([]stream.OutputOptions, 1), EmitRows: func() int { return 1 }})
		t.engine.Open(record.InputPartition{}, false)
		t.journal, attempts[i] = countingJournal{bytes: &journalled}, t
		running.Go(func() {
			events := record.Events{Messages: make([]record.Message, chunkEvents), Width: width, Values: make([]value.Value, width*chunkEvents)}
			for range chunks {
				for n := range chunkEvents {
					events.Messages[n], events.Values[n*width+column] = record.Message{Stamp: value.UnixEpoch, Events: 1}, value.Bigint(rand.Int64N(*tableRows))
				}
				if err := t.tables.begin(&op{kind: readOp}); err != nil {
					b.Error(err)
				}
				t.engine.Feed(record.InputPartition{}, events, value.UnixEpoch)
			}
		})
	}
	running.Wait()
	b.StopTimer()
	joining, events := userTime(b)-began, float64(chunks*tasks*chunkEvents)
	for _, t := range attempts {
		for i, operator := range t.plan.Operators {
			if _, joins := operator.(*plan.ReferenceJoin); joins && t.engine.Stats().Operators[i].Rows != uint64(chunks*chunkEvents) {
				b.Fatalf("%d of %d events found their row", t.engine.Stats().Operators[i].Rows, chunks*chunkEvents)
			}
		}
	}
	b.ReportMetric(float64(joining)/events, "user-ns/event")
	b.ReportMetric(float64(journalled.Load())/events, "journal-B/event")
	b.ReportMetric(loading.Seconds(), "load-user-s")
	b.ReportMetric(float64(liveBytes()-empty)/(1<<20), "live-MiB")
	runtime.KeepAlive(attempts)
}
