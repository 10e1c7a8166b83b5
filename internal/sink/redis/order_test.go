package redis

import (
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

// randomRows draws from few values, so that rows tie on every prefix of their stamps. No two have the same row order.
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
			r.version.Revision, r.version.Deleted = random.Uint64N(3)*uint64(epoch), random.IntN(6) == 0
		}
		rows[i] = r
	}
	return rows
}

func (r row) stamp(generation value.Time) sink.Stamp {
	return sink.Stamp{Version: &r.version, Order: &r.order, Generation: generation}
}

// survivors gives the n of each document that should be left.
func survivors(rows []row) fields {
	latest := map[string]row{}
	for _, r := range rows {
		id := r.values[0].Text()
		if old, found := latest[id]; !found || r.stamp(epoch).Replaces(old.stamp(epoch)) {
			latest[id] = r
		}
	}
	left := fields{}
	for id, r := range latest {
		if n := r.values[1]; n.Bigint() >= 0 && !r.version.Deletes() {
			left[id] = n.String()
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
			numbers[id] = rest[:strings.IndexAny(rest, ",}")]
		} else {
			hash := conn.Client.HGetAll(t.Context(), key).Val()
			numbers[id], whole[id] = hash["n"], fmt.Sprint(hash)
		}
	}
	return numbers, whole
}

func TestAnyOrderAndRepetitionEndsTheSame(t *testing.T) {
	for name, cfg := range upsertTypes {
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

func TestLuaOrdersStampsAsGoDoes(t *testing.T) {
	r := redistest.Start(t)
	rows := randomRows(rand.New(rand.NewPCG(1, 0)), 150, 1)
	rows = append(rows, row{version: record.ResultVersion{AsOf: value.Beginning, Finality: record.Incomplete}})
	var stamps []sink.Stamp
	var texts []string
	for _, row := range rows {
		for _, stamp := range []sink.Stamp{row.stamp(epoch), row.stamp(epoch + 1)} {
			stamps, texts = append(stamps, stamp), append(texts, string(stamp.AppendText(nil)))
		}
	}
	script := redisconn.NewScript(luaSource("stamp") + `
local verdicts = {}
for i = 1, #ARGV do
  local line = {}
  for j = 1, #ARGV do line[j] = replaces(ARGV[i], ARGV[j]) and 'y' or 'n' end
  verdicts[i] = table.concat(line)
end
return verdicts`)
	verdicts, err := r.Conn.Eval(t.Context(), script, []string{"k"}, texts...).StringSlice()
	expect(t, err, nil)
	for i, a := range stamps {
		expect(t, len(texts[i]), 64)
		for j, b := range stamps {
			if inLua := verdicts[i][j] == 'y'; inLua != a.Replaces(b) {
				t.Fatalf("only Lua says %v to %s over %s: %+v over %+v", inLua, texts[i], texts[j], rows[i/2], rows[j/2])
			}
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
