package stream

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"tidemark/internal/checkpoint"
	"tidemark/internal/oracle"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

// fakeDisk is a Spill in memory. With a source of chance, its limit keeps changing.
type fakeDisk struct {
	limit   int
	chance  *rand.Rand
	files   map[*fakeFile]bool
	written int
}

type fakeFile struct {
	disk *fakeDisk
	data []byte
	sum  uint64
}

func newFakeDisk(limit int) *fakeDisk { return &fakeDisk{limit: limit, files: map[*fakeFile]bool{}} }

var limits = []int{0, 2000, 20_000, math.MaxInt}

// spillFor gives the oracle's trials every budget from none to zero.
func spillFor(seed int) Spill {
	chance := rand.New(rand.NewPCG(uint64(seed), 3))
	switch chance.IntN(4) {
	case 0:
		return nil
	case 1:
		return newFakeDisk(0)
	case 2:
		return newFakeDisk(limits[chance.IntN(len(limits))])
	}
	disk := newFakeDisk(0)
	disk.chance = chance
	return disk
}

func (d *fakeDisk) Limit(int) int {
	if d.chance != nil && d.chance.IntN(20) == 0 {
		d.limit = limits[d.chance.IntN(len(limits))]
	}
	return d.limit
}

func (d *fakeDisk) Write(data []byte) (state.File, error) {
	f := &fakeFile{d, slices.Clone(data), xxh3.Hash(data)}
	d.files[f], d.written = true, d.written+len(data)
	return f, nil
}

func (f *fakeFile) Size() int   { return len(f.data) }
func (f *fakeFile) Sum() uint64 { return f.sum }

func (f *fakeFile) Read() ([]byte, error) {
	if !f.disk.files[f] || xxh3.Hash(f.data) != f.sum {
		return nil, state.ErrUnreadable
	}
	return slices.Clone(f.data), nil
}

func (f *fakeFile) ReadAt(part []byte, offset int) error {
	if !f.disk.files[f] || copy(part, f.data[offset:]) < len(part) {
		return state.ErrUnreadable
	}
	return nil
}

func (f *fakeFile) Free() {
	if !f.disk.files[f] {
		panic("a file was freed twice")
	}
	delete(f.disk.files, f)
}

// A replay repeats the same calls, perhaps under another budget, and its sinks know rows and letters by position.
func TestEveryAdvanceGivesTheSameUnderAnyBudget(t *testing.T) {
	spilled := 0
	for seed := range *seeds / 2 {
		var runs [2][]string
		var x *trial
		for i := range runs {
			x = newTrial(t, seed, OutputOptions{Ordered: seed%3 == 0})
			disk, given := newFakeDisk([]int{math.MaxInt, 0}[i]), 0
			x.config.Spill = disk
			x.restart()
			note := func() {
				x.flush()
				var rows []string
				for _, r := range x.results["output"][given:] {
					rows = append(rows, fmt.Sprint(oracle.Format(r.row), r.order, r.version))
				}
				if given += len(rows); !x.config.Outputs[0].Ordered {
					slices.Sort(rows)
				}
				runs[i] = append(append(runs[i], rows...), fmt.Sprint(x.engine.Position(0), x.letters))
			}
			x.play(x.rng, note)
			x.finish()
			note()
			if i == 0 && disk.written > 0 {
				t.Fatalf("seed %d: state that fits went to disk", seed)
			}
			spilled += min(disk.written, 1)
		}
		if !slices.Equal(runs[0], runs[1]) {
			t.Fatalf("seed %d: %s\nin memory %q\non disk   %q", seed, x, runs[0], runs[1])
		}
	}
	if spilled < *seeds/4 {
		t.Errorf("only %d trials spilled", spilled)
	}
}

var spillingQueries = map[string]string{
	"tumbling": "SELECT k, COUNT(*) AS n, AVG(v) AS mean FROM a TIMESTAMP BY ts GROUP BY k, Tumbling(hour, 1)",
	"hopping":  "SELECT k, COUNT(*) AS n, MAX(v) AS top FROM a TIMESTAMP BY ts GROUP BY k, Hopping(s, 60, 20)",
	"session":  "SELECT k, SUM(v) AS total FROM a TIMESTAMP BY ts GROUP BY k, SessionWindow(s, 30, 600) OVER (PARTITION BY k)",
	"sliding":  "SELECT k, COUNT(*) AS n FROM a TIMESTAMP BY ts GROUP BY k, Sliding(s, 30)",
	"lag":      "SELECT k, LAG(v) OVER (PARTITION BY k LIMIT DURATION(s, 30)) AS before FROM a TIMESTAMP BY ts",
	"clocks":   "SELECT k, COUNT(*) AS n, AVG(v) AS mean FROM a TIMESTAMP BY ts OVER k GROUP BY k, Tumbling(second, 40)",
	"join":     "SELECT x.k, x.v, y.v AS w FROM a x TIMESTAMP BY ts LEFT JOIN a y TIMESTAMP BY ts ON x.k = y.k AND DATEDIFF(ms, x, y) BETWEEN 1 AND 30000",
}

// feedKeys feeds the events numbered from one number up to another, 2 ms apart.
func feedKeys(d *driver, from, to, keys int) {
	for ; from < to; from += 1000 {
		var messages []record.Message
		for n := from; n < min(from+1000, to); n++ {
			at := oracle.Origin + value.Time(1+n*2)*value.Millisecond
			payload := fmt.Appendf(nil, `{"ts":%q,"k":"key%d","v":%d.25}`, at.String(), xxh3.HashString(fmt.Sprint(n))%uint64(keys), n)
			messages = append(messages, record.Message{Offset: int64(n), Stamp: at, Payload: payload})
		}
		d.feed(first, messages...)
	}
}

func startSpilling(t *testing.T, query string, disk Spill) *driver {
	d := start(t, query, Rules{OutOfOrder: value.Second, LateArrival: value.Never}, first)
	d.config.Spill, d.config.Outputs[0].Ordered = disk, true
	d.restart()
	return d
}

func outputRows(d *driver) (rows []string) {
	for _, r := range d.results["output"] {
		rows = append(rows, oracle.Format(r.row))
	}
	return rows
}

func TestLargeStateStaysNearItsBudgetThroughRestarts(t *testing.T) {
	const events, keys, limit = 24_000, 15_000, 400 << 10
	for name, query := range spillingQueries {
		t.Run(name, func(t *testing.T) {
			plain, disk := startSpilling(t, query, nil), newFakeDisk(limit)
			feedKeys(plain, 0, events, keys)
			d := startSpilling(t, query, disk)
			feedKeys(d, 0, events/2, keys)
			saved := d.save()
			clear(disk.files)
			d.load(saved)
			feedKeys(d, events/2, events, keys)
			if got, all := largestState(d), largestState(plain); got > all/2 || d.engine.SpilledBytes() == 0 {
				t.Errorf("%d of %d bytes are in memory, and %d on disk", got, all, d.engine.SpilledBytes())
			}
			saved = d.save()
			given := len(d.results["output"])
			plain.finish()
			d.finish()
			if !slices.Equal(outputRows(d), outputRows(plain)) || len(disk.files) > 0 {
				t.Fatalf("%d rows for %d, and %d files are left", len(outputRows(d)), len(outputRows(plain)), len(disk.files))
			}
			// The same checkpoint opens with no disk.
			d.config.Spill, d.results["output"] = nil, d.results["output"][:given]
			d.load(saved)
			if d.finish(); !slices.Equal(outputRows(d), outputRows(plain)) {
				t.Errorf("with no disk, %d rows for %d", len(outputRows(d)), len(outputRows(plain)))
			}
		})
	}
}

func largestState(d *driver) (size int) {
	d.engine.measurement = measurement{}
	for _, op := range d.engine.Stats().Operators {
		size = max(size, op.StateBytes)
	}
	return size
}

func TestCheckpointOfSpilledStateWritesWhatChanged(t *testing.T) {
	for _, name := range []string{"tumbling", "lag"} {
		d := startSpilling(t, spillingQueries[name], newFakeDisk(400<<10))
		feedKeys(d, 0, 14_000, 1<<30)
		stored := map[checkpoint.Contents]bool{}
		fresh := func() (size int) {
			for _, segment := range d.save() {
				if c := checkpoint.ContentsOf(segment.Bytes); !stored[c] {
					stored[c], size = true, size+c.Size
				}
			}
			return size
		}
		d.restart()
		feedKeys(d, 14_000, 14_001, 1<<30)
		all := fresh()
		d.restart() // which must keep the segments as they are
		feedKeys(d, 14_001, 14_141, 1<<30)
		if changed := fresh(); changed > all/10 {
			t.Errorf("%s: 1%% more keys wrote %d bytes of %d", name, changed, all)
		}
	}
}

func TestSpilledStateFollowsAnEditOfItsColumns(t *testing.T) {
	for _, edit := range [][2]string{
		{spillingQueries["tumbling"], "SELECT k, AVG(v) AS mean FROM a TIMESTAMP BY ts GROUP BY k, Tumbling(hour, 1)"},
		{spillingQueries["clocks"], "SELECT k, AVG(v) AS mean FROM a TIMESTAMP BY ts OVER k GROUP BY k, Tumbling(second, 40)"},
		{spillingQueries["join"], spillingQueries["join"] + " SELECT aaa INTO extra FROM a TIMESTAMP BY ts"},
	} {
		var runs [2][]string
		for i, limit := range []int{math.MaxInt, 0} {
			before, after := startSpilling(t, edit[0], newFakeDisk(limit)), startSpilling(t, edit[1], newFakeDisk(limit))
			feedKeys(before, 0, 2000, 1000)
			saved := before.save()
			after.results["output"] = before.results["output"]
			after.load(saved)
			after.restart()
			feedKeys(after, 2000, 3000, 1000)
			after.finish()
			runs[i] = outputRows(after)
		}
		if len(runs[0]) < 900 || !slices.Equal(runs[0], runs[1]) {
			t.Errorf("%s: %d rows in memory, and %d on disk", edit[1], len(runs[0]), len(runs[1]))
		}
	}
}

func TestLimitOnOneMessageIsTheSameOnDisk(t *testing.T) {
	const query = "SELECT x.k FROM a x TIMESTAMP BY ts JOIN a y TIMESTAMP BY ts ON x.k = y.k AND DATEDIFF(s, x, y) BETWEEN 1 AND 9"
	message := func(at value.Time, events int) record.Message {
		event := fmt.Sprintf(`{"k":1,"ts":%q}`, at.String())
		return record.Message{Stamp: at, Payload: []byte("[" + strings.Repeat(event+",", events-1) + event + "]")}
	}
	var runs [2][2]int
	for i, limit := range []int{math.MaxInt, 20_000} {
		d := start(t, query, Rules{LateArrival: value.Never}, first)
		d.config.Spill, d.config.Outputs[0].Ordered = newFakeDisk(limit), true
		d.config.Emit = func(_ int, results *record.Results) { runs[i][0] += results.Rows.Len() }
		d.restart()
		d.feed(first, message(oracle.Origin, 250))
		large := message(oracle.Origin+2*value.Second, 5000)
		large.Offset = 1
		d.feed(first, large)
		d.finish()
		runs[i][1] = len(d.letters)
	}
	if runs[0] != runs[1] || runs[0][1] == 0 {
		t.Errorf("rows and dead letters: %v in memory, %v on disk", runs[0], runs[1])
	}
}

func TestDamagedSpillIsNoticedAndNamesTheStep(t *testing.T) {
	for name, query := range spillingQueries {
		disk := newFakeDisk(0)
		d := startSpilling(t, query, disk)
		feedKeys(d, 0, 2000, 500)
		for f := range disk.files {
			f.data[min(12, len(f.data)-1)]++ // in a run, its first record
		}
		func() {
			defer func() {
				if failure, _ := recover().(DiskError); !errors.Is(failure, state.ErrUnreadable) || failure.Step == "" {
					t.Errorf("%s: %+v", name, failure)
				}
			}()
			feedKeys(d, 2000, 3000, 500)
			d.finish()
		}()
	}
}
