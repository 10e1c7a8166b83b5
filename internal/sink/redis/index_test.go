package redis

import (
	"fmt"
	"testing"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/redisconn/redistest"
)

var indexed = Options{Type: "hash", Prefix: "stats", ID: []string{"id", "w"}, Index: &Index{Prefix: "stats-index", By: []string{"id"}}}

// listed gives a sorted set's members, lowest score first.
func listed(t *testing.T, r *redistest.Server, key string) string {
	t.Helper()
	members, err := r.Conn.Client.ZRange(t.Context(), key, 0, -1).Result()
	expect(t, err, nil)
	return fmt.Sprint(members)
}

func TestIndexListsEachDevicesDocumentsByTime(t *testing.T) {
	for name, adjust := range map[string]func(*Options){
		"hash":    func(*Options) {},
		"json":    func(o *Options) { o.Type, o.TTL = "json", time.Hour },
		"merge":   func(o *Options) { o.Merge = true },
		"changes": func(o *Options) { o.Changes, o.TTL = &Changes{Stream: "feed", Values: true}, time.Hour },
	} {
		t.Run(name, func(t *testing.T) {
			r, cfg := redistest.Start(t), indexed
			adjust(&cfg)
			s := New(r.Conn, "out", cfg, live, whenNegative)
			write(t, s, "id w n", at(30, "a", "x", 1), at(10, "a", "z", 1), at(20, "a", "y", 1), at(10, "b", "z", 1))
			expect(t, listed(t, r, "stats-index:a"), "[stats:a:z stats:a:y stats:a:x]")
			expect(t, r.Conn.Client.ZScore(t.Context(), "stats-index:b", "stats:b:z").Val(), float64(at(10).order.Time.Go().UnixMilli()))

			write(t, s, "id w n", at(40, "a", "y", -1), at(50, "a", "z", 2), at(60, "a", "open", 1).as(record.Provisional, 55, 1))
			write(t, s, "id w n", at(20, "a", "y", 1), at(10, "a", "z", 1)) // a replay
			expect(t, listed(t, r, "stats-index:a"), "[stats:a:x stats:a:z stats:a:open]")
			write(t, s, "id w n", at(60, "a", "open", 1).as(record.Retracted, 56, 2))
			expect(t, listed(t, r, "stats-index:a"), "[stats:a:x stats:a:z]")
		})
	}
}

func TestIndexLosesADocumentWhenItsTTLEnds(t *testing.T) {
	r, cfg, now := redistest.Start(t), indexed, time.Now()
	cfg.TTL = time.Hour
	s := New(r.Conn, "out", cfg, live, nil)
	wait := func(d time.Duration) {
		now = now.Add(d)
		r.SetTime(now)
		r.FastForward(d)
	}
	wait(0)
	write(t, s, "id w n", at(0, "a", 0, 1), at(1e6, "a", 1, 1), at(2e6, "a", 2, 1)) // a backfill, days apart
	wait(40 * time.Minute)
	write(t, s, "id w n", at(1, "a", 0, 2))
	expect(t, listed(t, r, "stats-index:a"), "[stats:a:0 stats:a:1 stats:a:2]")
	wait(40 * time.Minute)
	write(t, s, "id w n", at(3e6, "a", 3, 1))
	expect(t, listed(t, r, "stats-index:a"), "[stats:a:0 stats:a:3]")
	wait(time.Hour)
	expect(t, r.Conn.Client.Exists(t.Context(), "stats-index:a", "tidemark:~expiries:stats-index:a").Val(), 0)
}

func TestIndexOfAnotherTypeRejectsTheRowWhole(t *testing.T) {
	r := redistest.Start(t)
	expect(t, r.Set("stats-index:a", "text"), nil)
	rows, reasons := rejectedRows(t, New(r.Conn, "out", indexed, live, nil), resultsOf("id w n", at(1, "b", 1, 1), at(1, "a", 1, 1)), false)
	expect(t, rows, []int{1})
	expectMention(t, reasons, `"stats-index:a"`, "a sorted set")
	expect(t, r.Exists("stats:a:1"), false)
}

func TestCappedSetKeepsTheHighestScoresAndBoundsItsStamps(t *testing.T) {
	r := redistest.Start(t)
	s := New(r.Conn, "out", Options{Type: "sorted_set", Prefix: "top", Member: []string{"id"}, Score: "n", MaxLen: 2}, live, whenNegative)
	write(t, s, "id n", at(1, "a", 50), at(1, "b", 20), at(1, "c", 10))
	write(t, s, "id n", at(2, "a", 5), at(3, "c", 30))
	expect(t, listed(t, r, "top"), "[b c]")
	write(t, s, "id n", at(1, "a", 50)) // a replay of a score that has since fallen out
	expect(t, listed(t, r, "top"), "[b c]")
	write(t, s, "id n", at(4, "a", 40), at(4, "b", -1))
	expect(t, listed(t, r, "top"), "[c a]")

	for i := range 3 * fewestDropped {
		write(t, s, "id n", at(5, i, 1))
	}
	expect(t, listed(t, r, "top"), "[c a]")
	expect(t, r.Conn.Client.HLen(t.Context(), "tidemark:~stamps:top").Val(), 2+fewestDropped)
	write(t, s, "id n", at(3, "a", 1), at(2, "c", 1))
	expect(t, listed(t, r, "top"), "[c a]")
}
