package task

import (
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/internal/oracle"
)

func (o *owner) ShareKeyKinds(ctx context.Context, task string, note []byte) (notes map[string][]byte, err error) {
	err = o.call(ctx, false, func(*rand.Rand) error {
		if len(note) > 0 {
			o.redis.write(func(d *redisData) { d.keyKinds[task] = note })
		}
		notes = maps.Clone(o.redis.data.keyKinds)
		return nil
	})
	return notes, err
}

func readStoredRun(t *testing.T, path string) (run storedRun) {
	stored, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(stored, &run)
	}
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func TestRunFromTheFirstReleaseKeepsItsRoutesThroughRestarts(t *testing.T) {
	run := readStoredRun(t, "testdata/format-1-keys/repartitioned-sessions-by-numbers-in-text.json")
	s := run.simulation(t)
	run.restoreServers(s)
	restart := s.halfway().Add(12 * time.Second)
	s.resultsBetween(t, s.halfway(), restart)
	got := slices.Compact(slices.Sorted(slices.Values(append(s.resultsBetween(t, restart, s.kafka.lastVisible.Add(2*time.Minute)), run.Before...))))
	if difference := oracle.Difference(run.All, got); difference != "" || len(s.problems) > 0 {
		t.Errorf("%v %s", s.problems, difference)
	}
}

func TestRunFromTheFirstReleaseStopsAtAKeyWithBothSpellings(t *testing.T) {
	for _, name := range []string{"throughout", "after-the-upgrade"} {
		run := readStoredRun(t, "testdata/format-1-keys/mixed/"+name+".json")
		s := run.simulation(t)
		run.restoreServers(s)
		end := s.kafka.lastVisible.Add(2 * time.Minute)
		if s.resultsBetween(t, s.halfway(), end); !strings.Contains(strings.Join(s.problems, "\n"), errMixedKeys.Error()) {
			t.Errorf("%s: the job went on: %q", name, s.problems)
		}

		// After a reset it gives what one task would.
		start, reset := oracle.Origin.Go().Add(-5*time.Second), run.simulation(t)
		got := reset.resultsBetween(t, start, end)
		run.Options.OneTask, run.Options.Repartition = true, 0
		want := run.simulation(t).resultsBetween(t, start, end)
		if difference := oracle.Difference(want, got); len(want) == 0 || difference != "" || len(reset.problems) > 0 {
			t.Errorf("%s: %v %s", name, reset.problems, difference)
		}
	}
}
