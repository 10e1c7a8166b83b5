package redis

import (
	"bytes"
	"strings"
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/sink/stdout"
)

func TestIncompleteDocumentIsMarkedUntilACompleteOneReplacesIt(t *testing.T) {
	for _, cfg := range []Options{
		hashes, {Type: "json", Prefix: "stats", ID: []string{"id"}}, {Type: "hash", Prefix: "stats", ID: []string{"id"}, Merge: true},
	} {
		r := redistest.Start(t)
		s := New(r.Conn, "out", cfg, live, nil)
		marked := func() bool {
			_, whole := documents(t, r.Conn, cfg)
			return strings.Contains(strings.ReplaceAll(whole["a"], `"`, ""), "_incomplete:true")
		}
		write(t, s, "id n", at(10, "a", 1).as(record.Incomplete, 5, 0))
		expect(t, marked(), true)
		write(t, s, "id n", at(10, "a", 2))
		expect(t, marked(), false)
	}
}

func TestMergedHashIsIncompleteWhileAnyOutputsPartIs(t *testing.T) {
	r := redistest.Start(t)
	cfg := Options{Type: "hash", Prefix: "stats", ID: []string{"id"}, Merge: true}
	counts, sums := New(r.Conn, "counts", cfg, live, nil), New(r.Conn, "sums", cfg, live, whenNegative)
	write(t, counts, "id count", at(10, "a", 1).as(record.Incomplete, 10, 0))
	write(t, sums, "id n", at(10, "a", 1).as(record.Incomplete, 10, 0))
	write(t, counts, "id count", at(20, "a", 2))
	expect(t, hashAt(t, r.Conn, "stats:a"), fields{"id": "a", "count": "2", "n": "1", "_incomplete": "true"})
	write(t, sums, "id n", at(20, "a", -1).as(record.Incomplete, 15, 0))
	expect(t, hashAt(t, r.Conn, "stats:a"), fields{"id": "a", "count": "2"})
}

func TestAppendedRowIsMarkedOnlyIfTheLogWasTrimmed(t *testing.T) {
	r := redistest.Start(t)
	forcedOut := at(20, "a").as(record.Incomplete, 15, 0)
	trimmed := forcedOut
	trimmed.version.Trimmed = true
	write(t, New(r.Conn, "out", Options{Type: "stream", Prefix: "rows"}, live, nil), "id", trimmed, forcedOut)
	expect(t, columnOf(t, r.Conn, "rows", "_incomplete"), []string{"true", ""})

	var lines bytes.Buffer
	write(t, stdout.New(&lines), "id", trimmed, forcedOut)
	write(t, stdout.New(&lines), "_incomplete", trimmed)
	expect(t, lines.String(), `{"id":"a","_incomplete":true}`+"\n"+`{"id":"a"}`+"\n"+`{"_incomplete":true}`+"\n")
}

// The stamp is as the first release wrote it for an event at second 100.
func TestOwnTimeRanksWithinABatchAndAgainstAnEarlierReleasesStamp(t *testing.T) {
	moved := func(own, to, n int) row {
		r := at(own, "a", n)
		r.order.MoveTo(at(to).order.Time)
		r.order.Offset = int64(n)
		return r
	}
	r := redistest.Start(t)
	r.Conn.Client.HSet(t.Context(), "stats:a", "n", "70", stampField, "8ZSu0Uu24d038ZSu0TyRO0080000000000000000000000000000000000000000")
	s := New(r.Conn, "out", hashes, live, nil)
	write(t, s, "id n", moved(10, 105, 11))
	expect(t, hashAt(t, r.Conn, "stats:a")["n"], "70")
	write(t, s, "id n", moved(102, 120, 1), moved(102, 110, 2), moved(101, 130, 3))
	expect(t, hashAt(t, r.Conn, "stats:a")["n"], "2")
}
