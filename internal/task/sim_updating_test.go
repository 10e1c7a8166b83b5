package task

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
)

func TestSimulatedFaultsChangeNoUpdatingResult(t *testing.T) {
	simulateEachShape(t, oracle.UpdatingMakers, *seeds/3)
}

func simulateEachShape(t *testing.T, makers []func(*rand.Rand) oracle.Scenario, count int) {
	shapes := map[plan.Shape]int{}
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		s, err := newSimulationOf(makers, seed, "")
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		synctest.Test(t, func(*testing.T) { s.run() })
		if shapes[s.plan.Shape]++; len(s.problems) > 0 {
			t.Fatalf("seed %d, shape %d, %+v, %+v, faults %v\n%s\n%s", seed, s.plan.Shape, s.rules, s.spec.Outputs, s.faults, s.query(), s.problems[0])
		}
	}
	if *seeds >= 100 && len(shapes) < 3 {
		t.Errorf("only the shapes %v were simulated", shapes)
	}
}

// tombstone marks a deletion among the rows that were appended.
const tombstone = "deleted "

// compacted is what a reader of a keyed topic ends with. It complains of a record that came twice running for its key.
func (s *simulation) compacted(records []string) []string {
	latest := map[string]string{}
	for _, record := range records {
		key := strings.Join(strings.SplitN(strings.TrimPrefix(record, tombstone), ",", 4)[:3], ",")
		if latest[key] == record && s.scenario.Retain == 0 {
			s.complain("appended twice: %s", record)
		}
		latest[key] = record
	}
	return slices.DeleteFunc(slices.Collect(maps.Values(latest)), func(record string) bool { return strings.HasPrefix(record, tombstone) })
}
