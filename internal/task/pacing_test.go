package task

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// One partition has five times the events of the other in the same stretch of time, so reading them in
// turns would leave the sparse one far ahead, with all its windows open.
func TestBacklogOfUnevenPartitionsTakesLittleState(t *testing.T) {
	for _, shape := range []plan.Shape{plan.Whole, plan.Repartitioned} {
		largest := func(events int) int {
			s := backlog(t, shape, events)
			synctest.Test(t, func(*testing.T) { s.run() })
			if len(s.problems) > 0 {
				t.Fatal(s.problems[0])
			}
			return s.largestState
		}
		if small, large := largest(1500), largest(6000); small == 0 || large > 2*small {
			t.Errorf("%s: checkpoints of %d bytes, and of %d with four times the backlog", shape, small, large)
		}
	}
}

func backlog(t *testing.T, shape plan.Shape, events int) *simulation {
	s := &simulation{scenario: oracle.Makers[0](rand.New(rand.NewPCG(1, 1))), rules: oracle.Rules{Late: value.Second}, unchecked: true}
	options := s.scenario.Options()
	if shape == plan.Repartitioned {
		options.Repartition = 2
	}
	if err := s.specify(options, OutputSpec{}, 500*time.Millisecond); err != nil {
		t.Fatal(err)
	}
	for i := range int64(events) {
		at := oracle.Origin - value.Time(int64(events)-i)*value.Second/2
		s.log = append(s.log, &oracle.Event{Partition: record.InputPartition{Partition: int32(i % 6 / 5)}, Offset: i, ID: i, K: "a", Own: at, Arrival: at})
	}
	s.kafka, s.redis = newFakeKafka(s, nil, 2, false), newFakeRedis(s)
	return s
}
