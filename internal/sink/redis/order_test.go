package redis

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark/internal/record"
	"tidemark/internal/redisconn"
	"tidemark/internal/redisconn/redistest"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

// randomRows draws from few values, so that rows tie on every prefix of their stamps. No two have one place.
func randomRows(random *rand.Rand, count, documents int) []row {
	rows := make([]row, count)
	for i := range rows {
		var note any
		if random.IntN(2) == 0 {
			note = "note"
		}
		r := at(random.IntN(3), fmt.Sprint("d", random.IntN(documents)), i*(1-2*(random.IntN(5)/4)), note)
		r.order.Partition, r.order.Offset, r.order.Branch = random.Uint32N(2)*256, random.Int64N(2)<<40, uint64(i)
		switch finality := record.Finality(random.IntN(4)); finality {
		case record.Retracted, record.Provisional:
			r = r.as(finality, random.IntN(3), random.Uint64N(2))
		case record.Incomplete:
			r = r.as(finality, random.IntN(3), 0)
			fallthrough
		default:
			r.order.Arrival, r.order.Index = epoch+value.Time(random.IntN(2)), random.Uint32N(2)
		}
		rows[i] = r
	}
	return rows
}

// outranks is the rule, written plainly.
func outranks(a, b row) int {
	class := func(r row) int { return int(r.version.Finality) / int(record.Incomplete) }
	return cmp.Or(
		cmp.Compare(class(a), class(b)),
		cmp.Compare(a.version.AsOf, b.version.AsOf),
		cmp.Compare(class(a)*int(a.version.Finality), class(b)*int(b.version.Finality)),
		cmp.Compare(a.version.Revision, b.version.Revision),
		a.order.Compare(&b.order))
}

// survivors gives the n of each document that should be left.
func survivors(rows []row) fields {
	left := fields{}
	for _, r := range slices.SortedFunc(slices.Values(rows), outranks) {
		id, n := r.values[0].Text(), r.values[1]
		if left[id] = n.String(); n.Bigint() < 0 || r.version.Finality == record.Retracted {
			delete(left, id)
		}
	}
	return left
}

// documents gives the n of each stored document, and their whole contents.
func documents(t *testing.T, conn *redisconn.Conn, cfg Options) (numbers, whole fields) {
	numbers, whole = fields{}, fields{}
	for _, member := range conn.Client.ZRangeWithScores(t.Context(), cfg.Prefix, 0, -1).Val() {
		numbers[member.Member.(string)] = fmt.Sprint(member.Score)
	}
	for _, key := range conn.Client.Keys(t.Context(), cfg.Prefix+":*").Val() {
		id := strings.TrimPrefix(key, cfg.Prefix+":")
		if cfg.Type == "json" {
			whole[id] = conn.Client.Get(t.Context(), key).Val()
			_, rest, _ := strings.Cut(whole[id], `"n":`)
			numbers[id], _, _ = strings.Cut(rest, ",")
		} else {
			hash := conn.Client.HGetAll(t.Context(), key).Val()
			numbers[id], whole[id] = hash["n"], fmt.Sprint(hash)
		}
	}
	return numbers, whole
}

func TestAnyOrderAndRepetitionEndsTheSame(t *testing.T) {
	for name, cfg := range map[string]Options{
		"hash":       hashes,
		"json":       {Type: "json", Prefix: "stats", ID: []string{"id"}},
		"merge":      {Type: "hash", Prefix: "stats", ID: []string{"id"}, Merge: true},
		"changes":    {Type: "hash", Prefix: "stats", ID: []string{"id"}, Changes: &Changes{Stream: "changes"}},
		"sorted set": {Type: "sorted_set", Prefix: "stats", Member: []string{"id"}, Score: "n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := redistest.Start(t)
			for seed := range uint64(8) {
				random := rand.New(rand.NewPCG(seed, 0))
				rows := randomRows(random, 120, 40)
				r.Conn.Client.FlushAll(t.Context())
				write(t, New(r.Conn, "out", cfg, live, whenNegative), "id n note", rows...)
				numbers, once := documents(t, r.Conn, cfg)
				expect(t, numbers, survivors(rows))

				r.Conn.Client.FlushAll(t.Context())
				scatter(t, random, r, New(r.Conn, "out", cfg, live, whenNegative), append(rows, rows[:60]...))
				numbers, scattered := documents(t, r.Conn, cfg)
				expect(t, numbers, survivors(rows))
				expect(t, scattered, once)
			}
		})
	}
}

// scatter writes rows shuffled, in batches of any size, and loses some replies.
func scatter(t *testing.T, random *rand.Rand, r *redistest.Server, s sink.Sink, rows []row) {
	rows = slices.Clone(rows)
	random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	for len(rows) > 0 {
		size := min(1+random.IntN(20), len(rows))
		r.LoseReply(random.IntN(4))
		if _, err := s.Write(t.Context(), resultsOf("id n note", rows[:size]...), false); err == nil {
			rows = rows[size:]
		} else {
			expect(t, err, redistest.ErrLostReply)
		}
	}
	r.LoseReply(0)
}

func TestStampsSortAsRowsDo(t *testing.T) {
	rows := randomRows(rand.New(rand.NewPCG(1, 0)), 400, 1)
	rows = append(rows, row{version: record.ResultVersion{AsOf: value.Beginning, Finality: record.Incomplete}})
	stampOf := func(r row) []byte { return appendStamp(nil, &r.version, &r.order, epoch) }
	for _, a := range rows {
		expect(t, len(stampOf(a)), 64)
		for _, b := range rows {
			if isFinal(&a.version) == isFinal(&b.version) && bytes.Compare(stampOf(a), stampOf(b)) != outranks(a, b) {
				t.Fatalf("%s and %s sort unlike %+v and %+v", stampOf(a), stampOf(b), a, b)
			}
		}
	}
}

func TestRoundingKeepsOrder(t *testing.T) {
	previous := appendRounded(nil, 0, 3)
	for bit := range 64 {
		for _, n := range []uint64{1 << bit, 1<<bit | (1<<bit - 1)} {
			next := appendRounded(nil, n, 3)
			if order := bytes.Compare(previous, next); order > 0 || order == 0 && n > 1 {
				t.Fatalf("%d gives %s, after %s", n, next, previous)
			}
			previous = next
		}
	}
}

func TestStampsCompareByBytesInAnyLocale(t *testing.T) {
	r := redistest.Start(t)
	source := luaSource("stamp")
	const probe = "('Z' < 'a')"
	expectMention(t, source, probe)
	script := redisconn.NewScript(strings.Replace(source, probe, "false", 1) + "return isBelow(ARGV[1], ARGV[2]) and 1 or 0")
	for _, pair := range [][2]string{{"0Z", "0a"}, {"a_", "aa"}, {"9~", "A0"}, {"aa", "aa"}} {
		below, err := r.Conn.Eval(t.Context(), script, []string{"k"}, pair[0], pair[1]).Bool()
		expect(t, err, nil)
		expect(t, below, pair[0] < pair[1])
		expect(t, r.Conn.Eval(t.Context(), script, []string{"k"}, pair[1], pair[0]).Val(), any(int64(0)))
	}
}

func TestManyRowsSpanCallsAndPipelines(t *testing.T) {
	r := redistest.Start(t)
	rows := randomRows(rand.New(rand.NewPCG(2, 0)), pipelineRows+callRows, 1<<30)
	write(t, New(r.Conn, "out", hashes, live, whenNegative), "id n note", rows...)
	numbers, _ := documents(t, r.Conn, hashes)
	expect(t, numbers, survivors(rows))
}
