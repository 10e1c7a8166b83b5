package task

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/revision"
)

func TestRunningResultsEndAsTheLastRevisionsAlone(t *testing.T) {
	deletions := 0
	// In these a new input is behind the cut, and one input is ahead of another.
	chosen := []int{330, 647}
	for seed := range *seeds / 4 {
		chosen = append(chosen, *firstSeed+seed)
	}
	for _, seed := range chosen {
		s, err := newRevisionSimulation(seed, "", true)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		synctest.Test(t, func(*testing.T) { s.run() })
		if deletions += s.faults["deleted by a later revision"]; len(s.problems) > 0 {
			t.Fatalf("%s\n%s", s, s.problems[0])
		}
	}
	if *seeds >= 100 && deletions == 0 {
		t.Error("no revision deleted a document")
	}
}

// drawRunning leaves out retention, under which forgotten documents stay as they are.
func drawRunning(rng *rand.Rand) oracle.Scenario {
	for {
		scenario := oracle.RandomOf(oracle.UpdatingMakers, rng, rng.IntN(len(oracle.UpdatingMakers)))
		p, err := plan.Build(scenario.Query, scenario.Options())
		if err == nil && plan.UpdatesOf(p.Outputs[0]).Running && !scenario.PerKey && scenario.Retain == 0 {
			return scenario
		}
	}
}

// checkRunning expects the documents, and a compacted topic, to hold the last query's batch answer and nothing else.
func (s *revisionSimulation) checkRunning() {
	s.tellOracleOfQuiet()
	before, last := s.revisions[len(s.revisions)-2], s.revisions[len(s.revisions)-1]
	rewritten := revision.Compare(SideOf(before.spec, before.plan, 0), SideOf(last.spec, last.plan, 0), revision.Facts{}).Rewrites()
	var documents, records []string
	for _, doc := range s.redis.data.documents {
		row, deleted := strings.CutPrefix(doc.row, tombstone)
		switch own := row[:1] == strconv.Itoa(last.spec.Revision); {
		case deleted && own:
			s.faults["deleted by a later revision"]++
		case deleted:
		case rewritten && !own:
			s.complain("an earlier revision's document is left: %s", row)
		default:
			documents = append(documents, row[1:])
		}
	}
	s.compare("documents", s.expect(last), documents)
	latest := map[string]string{}
	for _, record := range s.redis.data.appended[0] {
		row, deleted := strings.CutPrefix(record, tombstone)
		if latest[idOfRow(row[1:])] = row[1:]; deleted {
			delete(latest, idOfRow(row[1:]))
		}
	}
	for _, row := range latest {
		records = append(records, row)
	}
	if last.spec.Outputs[0].Appends {
		s.compare("compacted records", s.expect(last), records)
	}
}
