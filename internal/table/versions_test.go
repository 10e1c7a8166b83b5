package table

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"tidemark/internal/disk"
	"tidemark/internal/oracle"
	"tidemark/internal/value"
)

type limitedDisk struct {
	*disk.Disk
	limit int
}

func (d limitedDisk) Limit(int) int { return d.limit }

func rowOf(v any) string {
	if v == nil {
		return ""
	}
	return strconv.FormatInt(v.(int64), 10)
}

// Rows and deletions come out of order and with ties, while pruning follows a horizon and a view that lag behind.
func TestVersionsAgreeWithTheOracleWhateverIsPruned(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 1))
		vs, horizon, view := newVersions(), value.Time(0), 0
		if seed%10 < 2 {
			pool, _ := disk.NewPool(disk.Options{}, 0) // the temporary directory is never refused
			vs.spillTo(limitedDisk{pool.Open(), int(seed%10) * 1000}, "r")
		}
		var records []oracle.TableRecord
		for n := range 80 {
			r := oracle.TableRecord{Key: string(rune('a' + rng.IntN(3))), From: value.Time(n/2 + rng.IntN(12)), V: int64(n), Deletes: rng.IntN(4) == 0}
			v := version{from: r.From}
			if !r.Deletes {
				v.row = rowOf(r.V)
			}
			records = append(records, r)
			vs.add(r.Key, v)
			vs.spillIfOver()
			if rng.IntN(3) == 0 {
				horizon, view = horizon+value.Time(rng.IntN(4)), max(view, len(records)-rng.IntN(6))
				vs.prune(horizon, uint64(view), false)
			}
			if vs.completeFrom > horizon {
				t.Fatalf("seed %d: complete from %d, past the horizon %d", seed, vs.completeFrom, horizon)
			}
			seen, at := view+rng.IntN(len(records)-view+1), horizon+value.Time(rng.IntN(15))
			answer := vs.at(r.Key, at, uint64(seen))
			if at < answer.From || at >= answer.To {
				t.Fatalf("seed %d: the answer for %d is %+v", seed, at, answer)
			}
			for other := max(answer.From, horizon); other < min(answer.To, horizon+60); other++ {
				if want := rowOf(oracle.TableAt(records[:seen], r.Key, other)); answer.Row != want {
					t.Fatalf("seed %d: %s at %d, asked at %d, is %+v; want %q of %+v", seed, r.Key, other, at, answer, want, records[:seen])
				}
			}
		}
		vs.prune(value.Never, noView, false)
		for _, key := range []string{"a", "b", "c"} {
			vs.recall(key)
		}
		rows, bytes := 0, 0
		for _, key := range []string{"a", "b", "c"} {
			if row := rowOf(oracle.TableAt(records, key, value.Never)); row != "" {
				rows, bytes = rows+1, bytes+sizeOf(key, &version{row: row})
			}
		}
		if vs.spilled.disk != nil {
			vs.spilled.disk.Close()
		}
		if len(vs.single) != rows || len(vs.several) > 0 || len(vs.due.Entries) > 0 || vs.bytes != bytes {
			t.Fatalf("seed %d: %d rows in %d bytes and %d histories are left; want %d in %d and none", seed, len(vs.single), vs.bytes, len(vs.several), rows, bytes)
		}
	}
}
