package task

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"tidemark/internal/oracle"
)

// gatheringSeeds gives seeds under which each of the makers in turn gets the Repartitioned shape.
func gatheringSeeds(makers, count int) (chosen []int) {
	for seed := *firstSeed; len(chosen) < count; seed++ {
		if seed/makers%3 == 2 {
			chosen = append(chosen, seed)
		}
	}
	return chosen
}

func TestSimulatedFaultsChangeNoGlobalResult(t *testing.T) {
	makers, gathered := slices.Concat(oracle.GlobalMakers, oracle.RunningGlobalMakers), 0
	for _, seed := range gatheringSeeds(len(makers), *seeds/4) {
		s, err := newSimulationOf(makers, seed, "")
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		synctest.Test(t, func(*testing.T) { s.run() })
		if len(s.problems) > 0 {
			t.Fatalf("seed %d, %+v, %+v, faults %v\n%s\n%s", seed, s.rules, s.spec.Outputs, s.faults, s.query(), s.problems[0])
		}
		if s.plan.Gathers {
			gathered++
		}
	}
	if gathered < *seeds/8 {
		t.Errorf("only %d jobs had a gatherer", gathered)
	}
}

func TestLateEventsReviseGlobalResults(t *testing.T) {
	corrected := 0
	for _, seed := range gatheringSeeds(len(oracle.GlobalMakers), *seeds/8) {
		s, err := newRevisingSimulation(oracle.GlobalMakers, seed)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		synctest.Test(t, func(*testing.T) {
			if s.run(); !s.stopped {
				corrected += s.checkRevised()
			}
		})
		if len(s.problems) > 0 {
			t.Fatalf("seed %d, %+v, %+v, faults %v\n%s\n%s", seed, s.rules, s.spec.Outputs, s.faults, s.query(), s.problems[0])
		}
	}
	if corrected < *seeds/8 {
		t.Errorf("only %d documents were corrected", corrected)
	}
}

func TestRevisionsCarryGlobalSteps(t *testing.T) {
	changes := map[[2]bool]int{}
	for seed := *firstSeed; seed < *firstSeed+*seeds/3; seed++ {
		running := seed%3 == 0
		s, err := newRevisionSimulationOf(seed, "", running, true, func(rng *rand.Rand) oracle.Scenario {
			makers := slices.Concat(oracle.GlobalMakers, oracle.Makers[:2])
			if running {
				makers = slices.Concat(oracle.RunningGlobalMakers, oracle.RunningGlobalMakers, oracle.UpdatingMakers[:1])
			}
			return makers[rng.IntN(len(makers))](rng)
		})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		// The check looks for one cut time, and upserts of events that pass all state by are written ahead of it.
		if !s.sameQuery && !s.spec.Outputs[0].Appends && s.revisions[0].scenario.Name == "events and windows" {
			continue
		}
		synctest.Test(t, func(*testing.T) { s.run() })
		if len(s.problems) > 0 {
			t.Fatalf("%s\n%s", s, s.problems[0])
		}
		changes[[2]bool{s.revisions[0].plan.Gathers, s.revisions[1].plan.Gathers}]++
	}
	if *seeds >= 300 && len(changes) < 4 {
		t.Errorf("a gatherer was kept, added and removed only so often: %v", changes)
	}
}
