package monitor

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/sink"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// The test job's plan is: input, reference join, filter, window, project, output.
const testJob = `name: test
kafka: {brokers: "localhost:1"}
redis: {url: "redis://localhost:1"}
inputs:
  events: {topic: events}
  names: {reference: {redis: name}}
event_ordering: {out_of_order: 5s, late_arrival: none}
outputs:
  counts: {redis: {prefix: counts, id: [id]}}
query: |
  SELECT e.id, COUNT(*) AS n INTO counts FROM events e TIMESTAMP BY ts JOIN names ON e.id = names.id
  WHERE e.kind = 'click' GROUP BY e.id, TumblingWindow(minute, 1)
`

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func prepareTestJob(t *testing.T) *app.Prepared {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.yaml")
	check(t, os.WriteFile(path, []byte(testJob), 0o600))
	j, err := job.Load(path)
	check(t, err)
	prepared, err := app.Prepare(j)
	check(t, err)
	return prepared
}

// busyTask has read 100 events from two partitions, and passed rows through every operator.
func busyTask(p *plan.Plan, now time.Time) task.Status {
	status := task.NewTotals(p)
	status.Task, status.Phase, status.At, status.CheckpointAt = "all", task.Running, now, now
	status.Watermark = value.TimeOf(now) - 5*value.Second
	status.Stats.Inputs[0].Messages, status.Stats.Inputs[0].Events, status.Outputs[0].Written = 100, 100, 1
	for i := range status.Stats.Operators {
		status.Stats.Operators[i].Rows = 100
	}
	status.Partitions = []task.PartitionStatus{
		{Input: "events", Partition: 0, Next: 50, End: 50, Watermark: status.Watermark + value.Second, CaughtUp: true},
		{Input: "events", Partition: 1, Next: 50, End: 50, Watermark: status.Watermark, CaughtUp: true, Holding: true},
	}
	return status
}

type fakeRun struct {
	ready  bool
	status task.Status
	ends   app.Ends
}

func (f *fakeRun) Ready() bool                                    { return f.ready }
func (f *fakeRun) Statuses() []task.Status                        { return []task.Status{f.status} }
func (f *fakeRun) Totals() task.Status                            { return f.status }
func (f *fakeRun) ReferenceErrors() map[string]uint64             { return map[string]uint64{"names": 2} }
func (f *fakeRun) Tasks(context.Context) ([]app.TaskState, error) { return nil, nil }
func (f *fakeRun) LogEnds(context.Context) (app.Ends, error)      { return f.ends, nil }
func (f *fakeRun) Members(context.Context) (int, error)           { return 1, nil }
func (f *fakeRun) RedisFull(context.Context) (bool, error)        { return false, nil }

type noLetters struct{}

func (noLetters) Latest(context.Context, int) ([]sink.StoredLetter, error) { return nil, nil }

func startServer(t *testing.T, options Options) *Server {
	t.Helper()
	if options.Log = slog.New(slog.DiscardHandler); options.Address == "" {
		options.Address = "127.0.0.1:0"
	}
	s, err := Listen(options)
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

// ask makes a request with no network. The header's names and values alternate.
func ask(s *Server, method, url string, header ...string) (status int, body string) {
	request, reply := httptest.NewRequest(method, url, http.NoBody), httptest.NewRecorder()
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	s.mux.ServeHTTP(reply, request)
	text, _ := io.ReadAll(reply.Body)
	return reply.Code, string(text)
}
