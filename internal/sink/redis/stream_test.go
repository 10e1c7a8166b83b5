package redis

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/record"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
)

func TestStreamHoldsEachRowOnceInOrder(t *testing.T) {
	r := redistest.Start(t)
	r.Resend = true
	random := rand.New(rand.NewPCG(1, 0))
	var rows []row
	var want []string
	for i := range 1500 {
		rows, want = append(rows, at(0, i)), append(want, fmt.Sprint(i))
	}
	writer := live
	for next := 0; next < len(rows); {
		// Each batch comes from a new owner, who replays from some way back.
		writer.Owner += "'"
		first := max(next-random.IntN(100), 0)
		end := min(first+random.IntN(600), len(rows))
		results := resultsOf("n", rows[first:end]...)
		results.First = 1<<60 + uint64(first)
		r.LoseReply(random.IntN(5))
		_, err := New(r.Conn, "out", Options{Type: "stream", Prefix: "log"}, writer, nil).Write(t.Context(), results, true)
		if err == nil {
			next = max(next, end)
		} else {
			expect(t, err, redistest.ErrLostReply)
		}
	}
	expect(t, columnOf(t, r.Conn, "log", "n"), want)
}

func TestStreamPositionsAreScoped(t *testing.T) {
	r := redistest.Start(t)
	cfg := Options{Type: "stream", Prefix: "log", TTL: time.Hour, MaxLen: 1000}
	task, run, generation := live, live, live
	task.Task, run.Run, generation.Generation = "1", "fleet.x", epoch+1
	for _, writer := range []sink.Writer{live, live, task, run, generation} {
		write(t, New(r.Conn, "out", cfg, writer, nil), "n", at(0, 1))
	}
	write(t, New(r.Conn, "other", cfg, live, nil), "n", at(0, nil))
	expect(t, columnOf(t, r.Conn, "log", "n"), []string{"1", "1", "1", "1", ""})
	expect(t, r.Conn.Client.TTL(t.Context(), "log").Val(), time.Hour)

	expect(t, ForgetPositions(t.Context(), r.Conn, "fleet"), nil)
	expect(t, r.Conn.Client.Keys(t.Context(), "*positions*").Val(), []string{"tidemark:fleet.x:positions"})
}

func TestStreamStopsAtARejectedRow(t *testing.T) {
	r := redistest.Start(t)
	s := New(r.Conn, "out", Options{Type: "stream", Prefix: "log", ID: []string{"id"}}, live, nil)
	r.Conn.Client.Set(t.Context(), "log:b", "in the way", 0)
	results := resultsOf("id n", at(0, "a", 0), at(0, "b", 1), at(0, "a", 2), at(0, nil, 3), at(0, "a", 4))

	rejected, reason := rejectedRows(t, s, results, true)
	expect(t, rejected, []int{1})
	expectMention(t, reason, `"log:b"`)
	expect(t, columnOf(t, r.Conn, "log:a", "n"), []string{"0"})

	r.Conn.Client.Del(t.Context(), "log:b")
	rejected, _ = rejectedRows(t, s, results, true)
	expect(t, rejected, []int{3})
	expect(t, columnOf(t, r.Conn, "log:a", "n"), []string{"0", "2"})
	expect(t, columnOf(t, r.Conn, "log:b", "n"), []string{"1"})

	rejected, _ = rejectedRows(t, s, results, false)
	expect(t, rejected, []int{3})
	expect(t, columnOf(t, r.Conn, "log:a", "n"), []string{"0", "2", "4"})
}

func TestDeadLetters(t *testing.T) {
	r := redistest.Start(t)
	letters := NewDeadLetters(r.Conn, "fleet")
	junk := record.DeadLetter{Reason: record.Undecodable, Detail: "bad", Origin: "in", Partition: -1, Offset: 1 << 60, Payload: []byte{0xff, 0}}
	huge := record.DeadLetter{Reason: record.Late, Payload: make([]byte, record.MaxPayloadBytes+1)}
	add := func(channel string, first uint64, batch ...record.DeadLetter) {
		expect(t, letters.For(live).Append(t.Context(), channel, first, batch), nil)
	}
	add("in", 0, junk)
	add("in", 0, junk, junk)
	add("out", 0, junk)
	add("in", 1<<63, huge)
	add("in", 5, junk)

	all, err := letters.Read(t.Context(), "", 10)
	expect(t, err, nil)
	expect(t, len(all), 4)
	expect(t, all[0].DeadLetter, junk)
	expect(t, []any{all[0].CutFrom, all[3].CutFrom, len(all[3].Payload)}, []any{0, record.MaxPayloadBytes + 1, record.MaxPayloadBytes})
	rest, _ := letters.Read(t.Context(), all[1].ID, 1)
	expect(t, rest, all[2:3])
	latest, _ := letters.Latest(t.Context(), 2)
	expect(t, latest, []sink.StoredLetter{all[3], all[2]})

	r.Conn.Client.Set(t.Context(), "tidemark:fleet:dead-letters", "in the way", 0)
	expect(t, retry.IsPermanent(letters.For(live).Append(t.Context(), "out", 1, []record.DeadLetter{junk})), true)
}

func TestNothingIsWrittenAheadOfTheJournal(t *testing.T) {
	r := redistest.Start(t)
	store := redisstore.New(r.Conn, live.Run)
	lease, _, err := store.Claim(t.Context(), live.Task, live.Owner)
	expect(t, err, nil)
	writer, journaled, round := live, uint64(0), 0
	writer.Journaled = func() uint64 { return journaled }
	documents := New(r.Conn, "documents", hashes, writer, nil)
	log := New(r.Conn, "log", Options{Type: "stream", Prefix: "log"}, writer, nil)
	letters := NewDeadLetters(r.Conn, "fleet").For(writer)
	writeAll := func(want error) {
		t.Helper()
		round++
		results := resultsOf("id n", at(round, "a", round))
		results.First = uint64(round)
		for _, s := range []sink.Sink{documents, log} {
			_, err := s.Write(t.Context(), results, true)
			expect(t, []error{err, s.Verify(t.Context())}, []error{want, want})
		}
		expect(t, letters.Append(t.Context(), "in", results.First, make([]record.DeadLetter, 1)), want)
	}
	writeAll(nil)
	journaled = 1 // as if Redis had lost the entry
	writeAll(sink.ErrRolledBack)
	expect(t, lease.Append(t.Context(), 1, nil), nil)
	writeAll(nil)
	_, _, err = store.Claim(t.Context(), live.Task, "successor")
	expect(t, err, nil)
	writeAll(sink.ErrRolledBack)
	expect(t, hashAt(t, r.Conn, "stats:a")["n"], "3")
	expect(t, columnOf(t, r.Conn, "log", "n"), []string{"1", "3"})
	expect(t, len(columnOf(t, r.Conn, "tidemark:fleet:dead-letters", "reason")), 2)
}
