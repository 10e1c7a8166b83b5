package http

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tidemark/internal/credential"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/sink/sinktest"
	"tidemark/internal/value"
)

type received struct {
	ID     string
	N      int64
	Stable string `json:"_id"`
}

// endpoint keeps the rows that it takes. Answer, if it gives a status, speaks in its place.
type endpoint struct {
	sync.Mutex
	rows      []received
	requests  int
	loseReply bool
	answer    func(w http.ResponseWriter, r *http.Request, rows []received) int
}

func (e *endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e.Lock()
	defer e.Unlock()
	var rows []received
	e.requests++
	if json.NewDecoder(r.Body).Decode(&rows) != nil || slices.ContainsFunc(rows, func(row received) bool { return row.ID == "unfit" }) {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if e.answer != nil {
		if status := e.answer(w, r, rows); status != 0 {
			w.WriteHeader(status)
			return
		}
	}
	if e.rows = append(e.rows, rows...); e.loseReply {
		e.loseReply = false
		w.WriteHeader(http.StatusBadGateway)
	}
}

func (e *endpoint) numbers() (numbers []int64) {
	e.Lock()
	defer e.Unlock()
	for _, row := range e.rows {
		numbers = append(numbers, row.N)
	}
	return numbers
}

func serve(t testing.TB, handler http.Handler, batch int) (open func(sink.Writer) sink.Sink, server *httptest.Server) {
	server = httptest.NewServer(handler)
	t.Cleanup(server.Close)
	options := &Options{Batch: batch, Endpoint: &Endpoint{
		URL: credential.Secret(server.URL + "/hunter1?code=hunter2"), Headers: map[string]credential.Secret{"x-key": "hunter3"},
	}}
	servers := sink.Servers{Own: map[any]sink.Connection{}}
	if err := options.Connect(t.Context(), servers); err != nil {
		t.Fatal(err)
	}
	return func(writer sink.Writer) sink.Sink {
		s, _ := options.Open(servers, sink.Output{Name: "out"}, writer)
		return s
	}, server
}

func rows(first, n int) *record.Results {
	results := &record.Results{Names: []string{"id", "n"}, Rows: record.Batch{Width: 2}, First: uint64(first), Versions: make([]record.ResultVersion, n)}
	for i := range n {
		results.Rows.Append([]value.Value{value.Text("k"), value.Bigint(int64(first + i))}, record.RowOrder{})
	}
	return results
}

func TestConformance(t *testing.T) {
	sinktest.Run(t, func(t *testing.T) sinktest.Harness {
		e := new(endpoint)
		open, _ := serve(t, e, 3)
		t.Cleanup(func() {
			for _, row := range e.rows {
				if want := fmt.Sprintf("job/p0/out/%d/%d", value.UnixEpoch, row.N); row.Stable != want {
					t.Errorf("a copy of row %d has the id %q", row.N, row.Stable)
				}
			}
		})
		return sinktest.Harness{
			Appends: true, AtLeastOnce: true, Open: open, Read: e.numbers, Unfit: new(value.Text("unfit")),
			LoseReply: func() { e.Lock(); e.loseReply = true; e.Unlock() },
		}
	})
}

func TestBatchIsHalvedWhileItIsTooLargeAndStaysSo(t *testing.T) {
	e := &endpoint{answer: func(_ http.ResponseWriter, _ *http.Request, rows []received) int {
		if len(rows) > 10 {
			return http.StatusRequestEntityTooLarge
		}
		return 0
	}}
	open, _ := serve(t, e, 100)
	rejected, err := open(sink.Writer{}).Write(t.Context(), rows(1000, 1000), true)
	if got := e.numbers(); err != nil || rejected != nil || len(got) != 1000 || !slices.IsSorted(got) || e.requests > 200 {
		t.Errorf("%d rows in %d requests: %v %v", len(got), e.requests, rejected, err)
	}
}

func TestRetryAfterIsHonouredAndSentRowsAreNotRepeated(t *testing.T) {
	throttled := false
	e := &endpoint{answer: func(w http.ResponseWriter, _ *http.Request, rows []received) int {
		if rows[0].N != 2 || throttled {
			return 0
		}
		throttled = true
		w.Header().Set("Retry-After", "600")
		return http.StatusTooManyRequests
	}}
	open, _ := serve(t, e, 2)
	s := open(sink.Writer{})
	for range 3 {
		if _, err := s.Write(t.Context(), rows(0, 6), true); err == nil || retry.IsPermanent(err) || e.requests != 2 {
			t.Fatalf("after %d requests: %v", e.requests, err)
		}
	}
	s.(*poster).notBefore = time.Time{}
	if _, err := s.Write(t.Context(), rows(0, 6), true); err != nil || !slices.Equal(e.numbers(), []int64{0, 1, 2, 3, 4, 5}) {
		t.Errorf("%v: %v", e.numbers(), err)
	}
	if at := time.Now().Add(time.Minute); retryAfter(at.UTC().Format(http.TimeFormat)).Sub(at).Abs() > 30*time.Second || retryAfter("soon").After(time.Now()) {
		t.Error("a date or junk was misread")
	}
}

func TestOnlyARedirectThatKeepsHostAndRowsIsFollowed(t *testing.T) {
	elsewhere := new(endpoint)
	_, other := serve(t, elsewhere, 1)
	for _, c := range []struct {
		status   int
		location string
		followed bool
	}{{307, "/moved", true}, {308, "/moved", true}, {302, "/moved", false}, {307, other.URL, false}} {
		e := &endpoint{answer: func(w http.ResponseWriter, r *http.Request, _ []received) int {
			if r.URL.Path == "/moved" && r.Header.Get("x-key") == "hunter3" {
				return 0
			}
			w.Header().Set("Location", c.location)
			return c.status
		}}
		open, _ := serve(t, e, 1)
		_, err := open(sink.Writer{}).Write(t.Context(), rows(0, 1), true)
		if c.followed != (len(e.numbers()) == 1) || c.followed == retry.IsPermanent(err) || elsewhere.requests > 0 {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	open, server := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.URL.String()+r.Header.Get("x-key"), http.StatusForbidden)
	}), 1)
	_, refused := open(sink.Writer{}).Write(t.Context(), rows(0, 1), true)
	server.Close()
	_, down := open(sink.Writer{}).Write(t.Context(), rows(0, 1), true)
	for _, err := range []error{refused, down} {
		if err == nil || retry.IsPermanent(err) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("got %v", err)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	open, _ := serve(b, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }), 100)
	s, results := open(sink.Writer{}), rows(0, 10_000)
	for b.Loop() {
		if _, err := s.Write(b.Context(), results, true); err != nil {
			b.Fatal(err)
		}
		results.First += 10_000
	}
	b.ReportMetric(float64(results.First)/b.Elapsed().Seconds(), "rows/s")
}
