package trigger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark/internal/job"
	"tidemark/internal/value"
)

var errTest = errors.New("it went wrong")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func at(text string) value.Time {
	t, ok := value.ParseTime(text)
	if !ok {
		panic(text)
	}
	return t
}

// define reads a trigger's settings as a job file gives them.
func define(t testing.TB, settings string) *Definition {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.yaml")
	must(t, os.WriteFile(path, []byte(`{name: j, kafka: {brokers: "localhost:9092"}, redis: "redis://localhost", inputs: {in: events},
  outputs: {out: {redis: {prefix: p, id: k}}}, query: SELECT k INTO out FROM in, triggers: {t: {`+settings+`}}}`), 0o600))
	j, err := job.Load(path)
	must(t, err)
	return &Definition{Trigger: j.Triggers[0], Settling: value.Second}
}

// bench drives a machine by hand.
type bench struct {
	*testing.T
	Machine
	others map[job.TriggerRef]*State
}

func newBench(t *testing.T, now, settings string) *bench {
	b := &bench{T: t, Machine: Machine{Definition: define(t, settings), State: &State{files: map[string]string{}}}}
	b.moveTo(now)
	return b
}

func (b *bench) moveTo(now string) {
	b.Now = at(now)
	b.Advance(b.others)
}

func (b *bench) finish(id uint64, err error) {
	b.Finish(Outcome{Run: *b.find(func(r *Run) bool { return r.ID == id }), Err: err})
	b.Advance(b.others)
}

func (b *bench) obey(c Command) {
	b.Helper()
	_, err := b.Obey(c)
	must(b.T, err)
	b.Advance(b.others)
}

func (b *bench) refuses(c Command, cause string) {
	b.Helper()
	if _, err := b.Obey(c); !errors.As(err, new(Refusal)) || !strings.Contains(err.Error(), cause) {
		b.Fatalf("%+v gave %v, want a refusal with %q", c, err, cause)
	}
}

// expect lists the runs that are not done, as "ID STATUS HH:MM-HH:MM".
func (b *bench) expect(want ...string) {
	b.Helper()
	var got []string
	for _, r := range b.Runs {
		if r.Status != Done {
			got = append(got, fmt.Sprintf("%d %s %s-%s", r.ID, r.Status, r.From.Go().Format("15:04"), r.To.Go().Format("15:04")))
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		b.Fatalf("runs are %q, want %q", got, want)
	}
}
