package trigger

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

const rowsPerRun = 3

// world is Redis, the group and an appending output. Any call to it may fail before or after it takes effect,
// or be the last that its process makes.
type world struct {
	*testing.T
	definition *Definition

	mutex       sync.Mutex
	random      *rand.Rand
	calm        bool
	stored      Stored
	picked      *process
	checkpoints map[uint64]int // rows written, by run
	appended    map[Work]int
	records     []string // the event topic
}

// process is one instance. Once dead it changes nothing.
type process struct {
	*world
	dead bool
	stop context.CancelFunc
}

func (p *process) call(effect func()) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	fate := p.random.IntN(60)
	if p.calm {
		fate = 59
	}
	if !p.dead && fate > 1 {
		effect()
	}
	if fate == 0 || fate == 2 {
		p.dead = true
		p.stop()
	}
	if p.dead || fate < 4 {
		return errTest
	}
	return nil
}

func (p *process) Claim(_ context.Context, owner string) error {
	return p.call(func() { p.stored.Owner = owner })
}

func (p *process) Load(context.Context, string, bool) (stored Stored, err error) {
	err = p.call(func() { stored, stored.Files = p.stored, maps.Clone(p.stored.Files) })
	return stored, err
}

func (p *process) Swap(_ context.Context, c Change) (swapped bool, err error) {
	err = p.call(func() {
		if swapped = c.Before == p.stored.Revision && (c.Owner == "" || c.Owner == p.stored.Owner); !swapped {
			return
		}
		p.stored.Revision, p.stored.State = c.After, c.State
		for _, file := range c.Files {
			if p.stored.Files[file.Path] = file.Version; file.Version == "" {
				delete(p.stored.Files, file.Path)
			}
		}
	})
	return swapped, err
}

func (p *process) confirm(context.Context) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.picked != p {
		return errTest
	}
	return nil
}

// execute appends rows as the runner does: each once for as long as the checkpoint stays, and none once it is fenced.
func (p *process) execute(ctx context.Context, run Run) (string, error) {
	for done := false; !done; {
		if err := retry.Sleep(ctx, 200*time.Millisecond); err != nil {
			return "", err
		}
		err := p.call(func() {
			if done = p.checkpoints[run.ID] == rowsPerRun; !done && p.picked == p {
				p.checkpoints[run.ID]++
				p.appended[run.Work]++
			}
		})
		if err != nil {
			return "", err
		}
	}
	return "fine", nil
}

// recordLog is a topic of one partition, read one record a chunk.
type recordLog struct {
	*world
	next int64
}

func (*recordLog) Partitions(context.Context) ([]record.InputPartition, error) {
	return []record.InputPartition{{}}, nil
}
func (l *recordLog) Open(_ record.InputPartition, offset int64, _ string) { l.next = offset }
func (*recordLog) Close()                                                 {}

func (l *recordLog) Locate(context.Context, record.InputPartition, value.Time) (source.Extent, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return source.Extent{End: int64(len(l.records))}, nil
}

func (l *recordLog) Next(context.Context, []record.InputPartition, time.Duration) (*source.Chunk, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.next == int64(len(l.records)) {
		return nil, nil
	}
	message := record.Message{Offset: l.next, Payload: []byte(l.records[l.next])}
	l.next++
	return &source.Chunk{Events: record.Events{Messages: []record.Message{message}}, Next: l.next}, nil
}

func (w *world) locked(change func()) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	change()
}

// pick starts a new process. The last one, if it lives, goes on as one that does not know that it was expelled.
func (w *world) pick(ctx context.Context, all *sync.WaitGroup) {
	ctx, stop := context.WithCancel(ctx)
	p := &process{world: w, stop: stop}
	w.locked(func() { w.picked = p })
	firer := &Firer{
		Definition: w.definition, Store: p, Confirm: p.confirm, Execute: p.execute, Log: slog.New(slog.DiscardHandler),
		NewLog: func() source.Log { return &recordLog{world: w} },
		Remove: func(_ context.Context, id uint64) error { return p.call(func() { delete(w.checkpoints, id) }) },
	}
	all.Go(func() {
		if err := firer.Run(ctx); err != nil {
			w.Error(err)
		}
	})
}

// simulate runs a trigger through forty seconds of faults, calling cause in each, and then lets it finish in peace.
// It requires that many runs, each recorded once and with its rows appended once.
func simulate(t *testing.T, settings string, runs int, cause func(w *world, second int)) {
	d := define(t, settings+", concurrency: 3, retries: 1000, retry_interval: 100ms")
	for seed := range uint64(20) {
		if d.Directory != "" {
			d.Directory = t.TempDir()
		}
		synctest.Test(t, func(t *testing.T) {
			w := &world{
				T: t, definition: d, random: rand.New(rand.NewPCG(seed, 1)), calm: true,
				stored: Stored{Files: map[string]string{}}, checkpoints: map[uint64]int{}, appended: map[Work]int{},
			}
			w.live(cause)
			state, err := Decode(w.stored)
			must(t, err)
			if state.Succeeded != uint64(runs) || len(w.appended) != runs || len(w.checkpoints) > 0 || len(state.WithCheckpoints()) > 0 {
				t.Fatalf("seed %d: %d runs recorded and %d wrote, want %d; checkpoints left: %v", seed, state.Succeeded, len(w.appended), runs, w.checkpoints)
			}
			w.checkRows(seed, state)
		})
	}
}

func (w *world) live(cause func(w *world, second int)) {
	ctx, stop := context.WithCancel(w.Context())
	var all sync.WaitGroup
	defer all.Wait()
	defer stop()
	w.pick(ctx, &all)
	synctest.Wait()
	w.locked(func() { w.calm = false })
	for second := range 40 {
		cause(w, second)
		time.Sleep(time.Second)
		var move bool
		if w.locked(func() { move = w.picked.dead || w.random.IntN(8) == 0 }); move {
			w.pick(ctx, &all)
		}
	}
	w.locked(func() { w.calm = true })
	w.pick(ctx, &all)
	time.Sleep(time.Minute)
}

func (w *world) checkRows(seed uint64, state *State) {
	ends := map[value.Time]value.Time{}
	for work, rows := range w.appended {
		if ends[work.From] = work.To; rows != rowsPerRun {
			w.Fatalf("seed %d: %+v appended %d rows, want %d", seed, work, rows, rowsPerRun)
		}
	}
	for from := state.Origin; from != state.Through; from = ends[from] {
		if ends[from] == 0 {
			w.Fatalf("seed %d: no run begins at %s", seed, from)
		}
	}
}

// The fake clock starts at 2000-01-01.
func TestCrashesSkipAndRepeatNoInterval(t *testing.T) {
	for _, dependency := range []string{"", ", depends_on: previous"} {
		simulate(t, "type: tumbling, every: 2s, start: '1999-12-31T23:59:30Z', end: '2000-01-01T00:00:30Z'"+dependency, 30, func(*world, int) {})
	}
}

func TestCrashesSkipAndRepeatNoScheduledTime(t *testing.T) {
	simulate(t, "type: schedule, cron: '20,50 * * * * *', end: '2000-01-01T00:01:00Z'", 2, func(*world, int) {})
}

func TestCrashesLoseAndRepeatNoRecord(t *testing.T) {
	simulate(t, "type: event, topic: e, when: kind = 'load', from_field: r.from, to_field: r.to", 40, func(w *world, second int) {
		w.locked(func() {
			w.records = append(w.records, `{"kind": "other"}`, "not JSON",
				fmt.Sprintf(`{"kind": "load", "r": {"from": "1999-01-01", "to": "1999-01-02T00:00:%02dZ"}}`, second))
		})
	})
}

func TestCrashesLoseAndRepeatNoFile(t *testing.T) {
	simulate(t, "type: storage, directory: d, input: in, poll: 2s, steady_for: 1s", 10, func(w *world, second int) {
		if second%4 == 0 {
			must(w, os.WriteFile(filepath.Join(w.definition.Directory, fmt.Sprint(second)), []byte("{}"), 0o600))
		}
	})
}

func TestCommandsRaceWithTheOwner(t *testing.T) {
	simulate(t, "type: manual", 40, func(w *world, second int) {
		h := history{definition: w.definition}
		c := Command{From: "1999-01-01", To: fmt.Sprintf("1999-01-02T00:00:%02dZ", second), request: fmt.Sprint(second)}
		for err := errTest; err != nil; {
			h.store = &process{world: w, stop: func() {}}
			err = h.update(w.Context(), func(m Machine) error {
				_, err := m.Obey(c)
				return err
			})
		}
	})
}
