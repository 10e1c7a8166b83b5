package task

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// newRevisingSimulation draws a job in which late events revise. Many events are seconds late, and a quarter hours.
func newRevisingSimulation(makers []func(*rand.Rand) oracle.Scenario, seed int) (*simulation, error) {
	rng := rand.New(rand.NewPCG(uint64(seed), 6))
	s := &simulation{
		seed: seed, scenario: makers[seed%len(makers)](rng), rules: oracle.RandomRules(rng), unchecked: true,
		faultRate: []float64{0.002, 0.01, 0.03}[rng.IntN(3)], rollbacks: rng.IntN(2) == 0, faults: map[string]int{},
	}
	shape, partitions, options := plan.Shape(seed/len(makers)%3), 1+rng.IntN(3), s.scenario.Options()
	s.rules.Late, s.rules.Drop, s.rules.ReviseWithin = min(s.rules.Late, 9*value.Second), false, value.Day
	// After a rollback, receivers may remember what a sender's journal forgot, so the journal cannot say what was too late.
	if (shape != plan.Repartitioned || !s.rollbacks) && rng.IntN(3) == 0 {
		s.rules.ReviseWithin = 15 * value.Second
	}
	options.ReviseWithin = s.rules.ReviseWithin
	s.chooseShape(rng, shape, &options)
	output := OutputSpec{Appends: rng.IntN(3) == 0, ID: []string{"t", "k", "n"}, RowID: []string{"t", "k", "n"}}
	if s.scenario.Provisional && !output.Appends && rng.IntN(2) == 0 {
		output.Provisional = time.Second
	}
	if err := s.specify(options, output, time.Duration(1+rng.IntN(20))*time.Second); err != nil {
		return nil, err
	}
	s.spec.Rules.Revise, s.spec.Rules.ReviseWithin = true, s.rules.ReviseWithin
	s.log = oracle.Delayed(rng, oracle.RandomLog(rng, 30+rng.IntN(60), s.scenario.Inputs, partitions, shape == plan.Partitioned), 40*value.Second)
	for _, e := range s.log {
		if rng.IntN(4) == 0 && e.Own < e.Arrival {
			e.Own -= 2 * value.Hour
		}
	}
	s.kafka, s.redis = newFakeKafka(s, rng, partitions, !s.rules.BrokerStamped), newFakeRedis(s)
	return s, nil
}

// checkRevised compares what Redis holds with the batch answer, and gives how many documents were corrected or deleted.
func (s *simulation) checkRevised() (corrected int) {
	for _, task := range s.redis.data.tasks {
		s.tellOracleOfJournal(task.journal)
	}
	var documents, letters []string
	for _, doc := range s.redis.data.documents {
		if !doc.version.Deletes() {
			documents = append(documents, doc.row)
		}
		if doc.version.Finality == record.Complete && doc.version.Revision > 0 {
			corrected++
		}
	}
	s.compare("documents", s.scenario.Expect(s.log, s.rules, value.Never), documents)
	for _, letter := range s.redis.data.letters {
		letters = append(letters, string(letter.Payload))
	}
	s.compare("dead letters", s.scenario.Dropped(s.log, s.rules), letters)
	if slices.Contains([]string{"tumbling", "hopping", "several windows", "union"}, s.scenario.Name) {
		s.checkCountsNeverFall()
	}
	return corrected
}

// checkCountsNeverFall watches the documents write by write. These windows only ever gain events, so a lower count
// is an older version, whatever its stamp says.
func (s *simulation) checkCountsNeverFall() {
	watched, rows, counts := newFakeRedis(s).data, map[documentKey]string{}, map[documentKey]float64{}
	for _, write := range s.redis.writes {
		write(watched)
		for id, doc := range watched.documents {
			if doc.row == rows[id] || doc.version.Finality != record.Complete {
				continue
			}
			var columns []any
			if err := json.Unmarshal([]byte(doc.row), &columns); err != nil || columns[3].(float64) < counts[id] {
				s.complain("document %s went back from %s to %s", id.id, rows[id], doc.row)
				return
			}
			rows[id], counts[id] = doc.row, columns[3].(float64)
		}
	}
}

func TestSimulatedFaultsLeaveRevisedResultsAsTheBatchAnswer(t *testing.T) {
	corrected, crashes, shapes, count := 0, 0, map[plan.Shape]int{}, *seeds/3
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		s, err := newRevisingSimulation(oracle.Revisable, seed)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		synctest.Test(t, func(*testing.T) {
			if s.run(); !s.stopped {
				corrected += s.checkRevised()
			}
		})
		if len(s.problems) > 0 {
			t.Fatalf("seed %d, shape %d, %+v, %+v, faults %v\n%s\n%s", seed, s.plan.Shape, s.rules, s.spec.Outputs, s.faults, s.query(), s.problems[0])
		}
		crashes += s.faults["crash"]
		shapes[s.plan.Shape]++
	}
	t.Logf("%d documents corrected, through %d crashes; seeds by shape %v", corrected, crashes, shapes)
	if count >= 100 && (corrected < 5*count || crashes < count || len(shapes) < 3) {
		t.Error("the simulation has lost coverage")
	}
}
