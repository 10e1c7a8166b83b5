package redis

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/record"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

func TestHashReplacesTheDocument(t *testing.T) {
	r := redistest.Start(t)
	cfg := Options{Type: "hash", Prefix: "stats", ID: []string{"ID", "end"}, TTL: time.Hour}
	s := New(r.Conn, "out", cfg, live, nil)
	end := value.Datetime(value.UnixEpoch)
	const key = "stats:a%3Ab%25:1970-01-01T00:00:00.0000000Z"
	r.Conn.Client.HSet(t.Context(), key, "foreign", "1")

	write(t, s, "id end mean tags", at(1, "a:b%", end, 6.0, rowOf("x", 1)))
	expect(t, hashAt(t, r.Conn, key), fields{"id": "a:b%", "end": "1970-01-01T00:00:00.0000000Z", "mean": "6.0", "tags": `{"x":1}`})
	write(t, s, "id end mean tags", at(2, "a:b%", end, nil, "t"))
	write(t, s, "id end mean tags", at(1, "a:b%", end, 7.0, "older"))
	expect(t, hashAt(t, r.Conn, key), fields{"id": "a:b%", "end": "1970-01-01T00:00:00.0000000Z", "tags": "t"})
	expect(t, r.Conn.Client.TTL(t.Context(), key).Val(), time.Hour)
}

func TestJSONDocument(t *testing.T) {
	r := redistest.Start(t)
	s := New(r.Conn, "out", Options{Type: "json", Prefix: "j", ID: []string{"id"}, TTL: time.Minute}, live, nil)
	r.Conn.Client.Set(t.Context(), "j:7", "not ours", 0)
	body := func() string { return r.Conn.Client.Get(t.Context(), "j:7").Val()[len(`{"_stamp":"`)+64:] }

	write(t, s, "id n", at(9, 7, 1).as(record.Provisional, 1, 1))
	expect(t, body(), `","id":7,"n":1,"_final":false}`)
	write(t, s, "id n", at(9, 7, nil))
	write(t, s, "id n", at(8, 7, 3))
	expect(t, body(), `","id":7,"n":null}`)
	expect(t, r.Conn.Client.TTL(t.Context(), "j:7").Val(), time.Minute)
}

func TestMergeKeepsOtherOutputsFields(t *testing.T) {
	r := redistest.Start(t)
	cfg := hashes
	cfg.Merge = true
	counts, names := New(r.Conn, "counts", cfg, live, whenNegative), New(r.Conn, "names", cfg, live, whenNegative)

	write(t, counts, "id n extra", at(9, "a", 1, "x").as(record.Provisional, 1, 1))
	write(t, counts, "id n extra", at(9, "a", 2, nil))
	write(t, names, "id name", at(1, "a", "pump"))
	expect(t, hashAt(t, r.Conn, "stats:a"), fields{"id": "a", "n": "2", "name": "pump"})
	write(t, counts, "id n extra", at(10, "a", -1, nil))
	expect(t, hashAt(t, r.Conn, "stats:a"), fields{"id": "a", "name": "pump"})
	write(t, names, "id name n", at(2, "a", nil, -1))
	expect(t, r.Conn.Client.Exists(t.Context(), "stats:a").Val(), 0)
}

func TestMergeOfVaryingColumnsDoesNotDependOnBatching(t *testing.T) {
	r := redistest.Start(t)
	cfg := hashes
	cfg.Merge = true
	write(t, New(r.Conn, "out", cfg, live, nil), "", at(1, rowOf("id", "a", "x", 1)), at(2, rowOf("id", "a", "y", 2)))
	expect(t, hashAt(t, r.Conn, "stats:a"), fields{"id": "a", "x": "1", "y": "2"})
}

func TestDeletedDocumentStaysDeleted(t *testing.T) {
	r := redistest.Start(t)
	s := New(r.Conn, "out", hashes, live, whenNegative)
	write(t, s, "id n", at(1, "a", 1))
	write(t, s, "id n", at(2, "a", -1), at(2, "never", -1))
	write(t, s, "id n", at(1, "a", 1), at(1, "never", 1))
	expect(t, r.Conn.Client.Keys(t.Context(), "stats:*").Val(), []string{})
	expect(t, r.Conn.Client.TTL(t.Context(), "tidemark:~deleted::stats:a").Val(), deletionLife)
	write(t, s, "id n", at(3, "a", 3))
	write(t, s, "id n", at(2, "a", -1))
	expect(t, hashAt(t, r.Conn, "stats:a")["n"], "3")
}

func TestWhichRowStands(t *testing.T) {
	provisional := func(asOf int, revision uint64) row {
		return at(10, "a", "provisional").as(record.Provisional, asOf, revision)
	}
	retracted := func(asOf int, revision uint64) row { return at(10, "a", nil).as(record.Retracted, asOf, revision) }
	complete, incomplete := at(5, "a", "complete"), at(10, "a", "incomplete").as(record.Incomplete, 5, 0)
	for name, c := range map[string]struct {
		first, second row
		rerun         bool // the second row comes from a later generation
		want          string
	}{
		"complete over incomplete":             {complete, incomplete, true, "complete"},
		"a rerun wins a tie":                   {complete, at(5, "a", "rerun"), true, "rerun"},
		"a rerun does not go back":             {complete, at(4, "a", "rerun"), true, "complete"},
		"complete over later provisional":      {provisional(8, 1), complete, false, "complete"},
		"incomplete over later provisional":    {provisional(8, 1), incomplete, false, "incomplete"},
		"provisional never over complete":      {complete, provisional(8, 1), true, "complete"},
		"provisional over another run's guess": {incomplete, provisional(8, 1), true, "provisional"},
		"a backfill leaves a later value":      {provisional(8, 1), complete, true, "provisional"},
		"a retraction deletes":                 {provisional(8, 1), retracted(8, 2), false, ""},
		"a retraction wins a tie":              {provisional(8, 1), retracted(8, 1), false, ""},
		"a retraction spares the newer":        {provisional(8, 3), retracted(8, 2), false, "provisional"},
		"a retraction spares the final":        {incomplete, retracted(8, 2), true, "incomplete"},
		"a retraction outlasts a zombie":       {retracted(8, 2), provisional(8, 1), false, ""},
		"final after a retraction":             {retracted(8, 2), complete, false, "complete"},
	} {
		t.Run(name, func(t *testing.T) {
			r := redistest.Start(t)
			second := live
			second.Owner = "b"
			if c.rerun {
				second.Generation++
			}
			write(t, New(r.Conn, "out", hashes, live, nil), "id v", c.first)
			write(t, New(r.Conn, "out", hashes, second, nil), "id v", c.second)
			hash := hashAt(t, r.Conn, "stats:a")
			expect(t, hash["v"], c.want)
			expect(t, hash[finalField] == "false", c.want == "provisional")
		})
	}
}

func TestRejectionsSpareTheirNeighbours(t *testing.T) {
	r := redistest.Start(t)
	r.Conn.Client.LPush(t.Context(), "stats:list", "x")
	failing := func(row value.Value) (bool, error) {
		if row.At("fail").IsNull() {
			return false, nil
		}
		return false, errors.New("no such cast")
	}
	var wide []any
	for i := range maxColumns {
		wide = append(wide, fmt.Sprint("c", i), i)
	}
	rows, reasons := rejectedRows(t, New(r.Conn, "out", hashes, live, failing), resultsOf("",
		at(1, rowOf("id", "list")), at(1, rowOf("id", nil)), at(1, rowOf("id", "a", "_ts", 1)), at(1, rowOf("id", "")),
		at(1, rowOf("id", rowOf())), at(2, rowOf("id", "a", "_stamp", 1)), at(2, rowOf("id", "list")),
		at(2, rowOf("id", "a", "fail", 1)), at(2, rowOf(append(wide, "id", "a")...)), at(2, rowOf(append(wide[2:], "id", "wide")...)),
	), true)
	expect(t, rows, []int{0, 1, 4, 5, 6, 7, 8})
	expectMention(t, reasons, `"stats:list" holds another type`, "id is null", "type record", "_stamp clashes", "no such cast", "1001 columns")
	expect(t, hashAt(t, r.Conn, "stats:a"), fields{"id": "a", "_ts": "1"})
	expect(t, len(hashAt(t, r.Conn, "stats:wide")), maxColumns)
}

func TestOurKeysAreRefused(t *testing.T) {
	r := redistest.Start(t)
	for _, cfg := range []Options{
		{Type: "hash", Prefix: "tidemark", ID: []string{"id"}},
		{Type: "hash", Prefix: "p", ID: []string{"id"}, Changes: &Changes{Stream: "tidemark:fleet:dead-letters"}},
	} {
		_, err := New(r.Conn, "out", cfg, live, nil).Write(t.Context(), resultsOf("id", at(1, "a")), false)
		expect(t, retry.IsPermanent(err), true)
	}
	expect(t, len(r.Keys()), 0)
}

func TestWrongPartitionKeyStopsTheJob(t *testing.T) {
	for _, finality := range []record.Finality{record.Complete, record.Incomplete} {
		r := redistest.Start(t)
		writer := live
		writer.SoleWriter = true
		s := New(r.Conn, "out", hashes, writer, nil)
		inPartition := func(second int, partition uint32) row {
			r := at(second, "a").as(finality, second, 0)
			r.order.Partition = partition
			return r
		}
		write(t, s, "id", inPartition(1, 0))
		write(t, s, "id", inPartition(2, 256))
		write(t, s, "id", inPartition(2, 256))
		_, err := s.Write(t.Context(), resultsOf("id", inPartition(2, 0)), false)
		expect(t, retry.IsPermanent(err), true)
		expectMention(t, err.Error(), "partition_key", "stats:a")

		writer.Owner, writer.Generation = "b", epoch+1
		write(t, New(r.Conn, "out", hashes, writer, nil), "id", inPartition(2, 0))
	}
}

func TestSortedSet(t *testing.T) {
	r := redistest.Start(t)
	cfg := Options{Type: "sorted_set", Prefix: "top", ID: []string{"id"}, Member: []string{"who"}, Score: "n", TTL: time.Hour}
	s := New(r.Conn, "out", cfg, live, whenNegative)
	members := func(key string) []redis.Z { return r.Conn.Client.ZRangeWithScores(t.Context(), key, 0, -1).Val() }

	write(t, s, "id who n", at(2, 1, "23", 9), at(2, 12, "3", value.Datetime(value.UnixMilli(1500))), at(2, 1, "gone", 1))
	write(t, s, "id who n", at(3, 1, "23", 2.5), at(3, 1, "gone", -1))
	write(t, s, "id who n", at(2, 1, "23", 9), at(2, 1, "gone", 1))
	expect(t, members("top:1"), []redis.Z{{Member: "23", Score: 2.5}})
	expect(t, members("top:12"), []redis.Z{{Member: "3", Score: 1500}})
	expect(t, r.Conn.Client.TTL(t.Context(), "tidemark:~stamps:top:1").Val(), time.Hour)

	rows, reasons := rejectedRows(t, s, resultsOf("id who n", at(4, 1, "x", "high"), at(4, 1, nil, 1)), false)
	expect(t, rows, []int{0, 1})
	expectMention(t, reasons, "score column n", "member column who")
}

func TestChangesAppearOnceEach(t *testing.T) {
	r := redistest.Start(t)
	r.Resend = true
	cfg := hashes
	cfg.Changes = &Changes{Stream: "changes", Values: true, MaxLen: 100}
	s := New(r.Conn, "out", cfg, live, whenNegative)
	rows := []row{at(1, "a", 1), at(2, "a", 2), at(3, "a", -1), at(3, "never", -1), at(4, "a", nil)}
	write(t, s, "id n", rows[:2]...)
	write(t, s, "id n", rows...)
	expect(t, columnOf(t, r.Conn, "changes", "op"), []string{"upsert", "upsert", "delete", "upsert"})
	expect(t, columnOf(t, r.Conn, "changes", "value"),
		[]string{`{"id":"a","n":1}`, `{"id":"a","n":2}`, `{"id":"a","n":-1}`, `{"id":"a","n":null}`})

	cfg.Changes = &Changes{Stream: "keys"}
	write(t, New(r.Conn, "keys", cfg, live, nil), "id n", at(5, "b", 1))
	expect(t, r.Conn.Client.XRange(t.Context(), "keys", "-", "+").Val()[0].Values, map[string]any{"key": "stats:b", "op": "upsert"})

	cfg.Changes = &Changes{Stream: "stats:b"}
	rejected, _ := rejectedRows(t, New(r.Conn, "wrong", cfg, live, nil), resultsOf("id n", at(6, "c", 1)), false)
	expect(t, rejected, []int{0})
	expect(t, hashAt(t, r.Conn, "stats:c"), fields{})
}

func TestRollbackIsNoticed(t *testing.T) {
	r := redistest.Start(t)
	r.Resend = true
	s := New(r.Conn, "out", hashes, live, nil)
	const receipt = "tidemark:fleet:receipt:0:a:out"
	write(t, s, "id", at(1, "a"))
	earlier := r.Conn.Client.Get(t.Context(), receipt).Val()

	r.LoseReply(1)
	_, err := s.Write(t.Context(), resultsOf("id", at(2, "a")), false)
	expect(t, err, redistest.ErrLostReply)
	r.Conn.Client.Set(t.Context(), receipt, earlier, 0) // losing what was never acknowledged is no rollback
	write(t, s, "id", at(2, "a"))
	expect(t, s.Verify(t.Context()), nil)
	expect(t, r.Conn.Client.TTL(t.Context(), receipt).Val(), receiptLife)

	r.Conn.Client.Set(t.Context(), receipt, earlier, 0)
	expect(t, s.Verify(t.Context()), sink.ErrRolledBack)
	_, err = s.Write(t.Context(), resultsOf("id", at(3, "b")), false)
	expect(t, err, sink.ErrRolledBack)
	s.Close()
	expect(t, r.Conn.Client.Keys(t.Context(), "*").Val(), []string{"stats:a"})
}
