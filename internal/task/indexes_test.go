package task

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/value"
)

func referenceJob(t *testing.T, partitions int) *simulation {
	s := steadyJob(t, oracle.Scenario{Inputs: 1, Query: "SELECT System.Timestamp() AS t, k, id AS n, r.code FROM a TIMESTAMP BY ts JOIN r ON a.g = r.g"}, 0)
	if err := s.specify(s.scenario.Options(), OutputSpec{}, time.Hour); err != nil || s.plan.Shape != plan.Partitioned {
		t.Fatal(err, s.plan.Shape)
	}
	s.unchecked, s.kafka = true, newFakeKafka(s, nil, partitions, false)
	return s
}

type largeReference struct{ References }

func (largeReference) Load(context.Context, string) (rows []value.Value, _ error) {
	for i := range int64(50_000) {
		rows = append(rows, value.Record([]value.Field{{Name: "g", Value: value.Bigint(i)}, {Name: "code", Value: value.Text(fmt.Sprintf("%040d", i))}}))
	}
	return rows, nil
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestTasksShareOneCopyOfReferenceDataAndCountIt(t *testing.T) {
	s, indexes, latest := referenceJob(t, 8), new(Indexes), map[ID]Status{}
	s.referenceChanges = []time.Time{oracle.Origin.Go().Add(10 * time.Second)}
	s.adapt = func(o *owner, deps *Dependencies) {
		deps.References, deps.Indexes = largeReference{deps.References}, indexes
		deps.Publish = func(status Status) { s.after(0, func() { latest[o.id] = status }) }
	}
	before, held, reported := liveBytes(), 0, 0
	s.play(t, func() {
		s.after(20*time.Second, func() {
			held = liveBytes() - before
			for _, status := range latest {
				for _, step := range status.Stats.Operators {
					reported += step.StateBytes
				}
			}
		})
	})
	if len(latest) != 8 || held > 10<<20 || reported < held*7/10 || reported > held*13/10 {
		t.Errorf("%d tasks hold %d bytes and report %d", len(latest), held, reported)
	}
	if len(indexes.inUse) > 0 || len(s.problems) > 0 {
		t.Errorf("%d copies outlive the tasks; %v", len(indexes.inUse), s.problems)
	}
}

// forgetfulReference has Redis lose one write, just after it first stores a version.
type forgetfulReference struct{ fakeReferences }

func (r forgetfulReference) Keep(ctx context.Context, digest string) (bool, error) {
	copied, err := r.fakeReferences.Keep(ctx, digest)
	r.after(0, func() {
		if copied && r.faults["rollback"] == 0 {
			r.faults["rollback"]++
			r.redis.writes = r.redis.writes[:len(r.redis.writes)-1]
			r.redis.rebuild()
		}
	})
	return copied, err
}

func TestJournalNeverNamesReferenceDataThatRedisLost(t *testing.T) {
	s := referenceJob(t, 1)
	s.referenceChanges = []time.Time{oracle.Origin.Go().Add(10 * time.Second)}
	s.adapt = func(o *owner, deps *Dependencies) { deps.References = forgetfulReference{fakeReferences{o}} }
	s.play(t, func() { s.after(20*time.Second, func() { s.kafka.owners[ID{Kind: Partitioned}].crash() }) })
	if len(s.problems) > 0 || s.faults["rollback"] != 1 {
		t.Error(s.problems, s.faults)
	}
}
