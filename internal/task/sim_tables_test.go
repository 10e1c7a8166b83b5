package task

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/table"
	"tidemark/internal/table/tabletest"
	"tidemark/internal/value"
)

// Each event's answer is written at once to the first output, and much later, as part of a sum, to the second. So a
// replay that gave another answer would show as a sum that disagrees. The second also joins after its window.
const tableQuery = `WITH joined AS (SELECT a.k, a.id, r.v FROM a TIMESTAMP BY ts LEFT JOIN r ON a.k = r.k),
sums AS (SELECT k, COUNT(*) AS n, SUM(v) AS total FROM joined GROUP BY k, TumblingWindow(second, 20))
SELECT System.Timestamp() AS t, k, id AS n, v INTO each FROM joined
SELECT System.Timestamp() AS t, s.k, s.n, r.v, s.total INTO second FROM sums s LEFT JOIN r ON r.k = s.k`

// tableSimulation adds a table that changes while the events come, and is sometimes compacted at once.
type tableSimulation struct {
	*simulation
	topic     tabletest.Topic
	records   []oracle.TableRecord
	written   []value.Time // when each record is
	compacted bool

	mutex  sync.Mutex
	copies []*table.Shared
}

func newTableSimulation(t *testing.T, seed int, journalsAnswers bool) *tableSimulation {
	rng := rand.New(rand.NewPCG(uint64(seed), 3))
	shape, partitions := plan.Shape(seed%3), 1+rng.IntN(3)
	s := &tableSimulation{compacted: rng.IntN(2) == 0, simulation: &simulation{
		seed: seed, scenario: oracle.Scenario{Query: tableQuery, Inputs: 1}, rules: oracle.Rules{OutOfOrder: 2 * value.Second, Late: 6 * value.Second},
		faultRate: 0.02, rollbacks: shape != plan.Repartitioned && rng.IntN(2) == 0, faults: map[string]int{}, unchecked: true,
	}}
	options := s.scenario.Options()
	options.Tables, options.OneTask = map[string]plan.TableOptions{"r": {Key: []string{"k"}}}, shape == plan.Whole
	switch shape {
	case plan.Partitioned:
		options.Inputs[0].PartitionKey = "k"
	case plan.Repartitioned:
		options.Repartition = 2
	}
	output := OutputSpec{Appends: rng.IntN(2) == 0, ID: []string{"t", "k", "n"}}
	if err := s.specify(options, output, time.Duration(2+rng.IntN(30))*time.Second); err != nil || s.plan.Shape != shape {
		t.Fatalf("seed %d: no plan of the %s shape: %v", seed, shape, err)
	}
	s.spec.Outputs = append(s.spec.Outputs, output)
	s.log = oracle.RandomLog(rng, 60, 1, partitions, true)
	s.kafka, s.redis = newFakeKafka(s.simulation, rng, partitions, false), newFakeRedis(s.simulation)
	exists := map[string]bool{} // a tombstone for no row does nothing, which the oracle does not know
	for n, e := range s.log {
		exists[e.K] = !exists[e.K] || rng.IntN(5) > 0
		at := max(e.Arrival-value.Millisecond, slices.Max(append(slices.Clone(s.written), oracle.Origin)))
		from := at - value.Time(rng.IntN(8))*value.Second
		s.records, s.written = append(s.records, oracle.TableRecord{Key: e.K, From: from, V: int64(n), Deletes: !exists[e.K]}), append(s.written, at)
	}
	s.adapt = func(o *owner, deps *Dependencies) {
		if deps.Tables = s.tablesOf(o); !journalsAnswers {
			deps.Store = withoutAnswers{o}
		}
	}
	return s
}

// tablesOf puts half of the owners on a new instance.
func (s *tableSimulation) tablesOf(o *owner) map[string]*table.Shared {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.copies) == 0 || o.seed%2 == 0 {
		limit := []int{0, 1000, math.MaxInt}[o.seed/2%3]
		s.topic.NewDisk = func() table.Disk { return s.openDisk(limit) }
		s.copies = append(s.copies, s.topic.Table(table.NewSchema(s.plan, s.plan.References[0], "json"), "json"))
	}
	return map[string]*table.Shared{"r": s.copies[len(s.copies)-1]}
}

// withoutAnswers is a store whose journals have lost their tableOps.
type withoutAnswers struct{ *owner }

func (w withoutAnswers) Claim(ctx context.Context, task, token string) (checkpoint.Lease, checkpoint.Stored, error) {
	lease, stored, err := w.owner.Claim(ctx, task, token)
	for i, entry := range stored.Journal {
		var e value.Encoder
		saveOps(slices.DeleteFunc(loadOps(&value.Decoder{Bytes: entry}), func(o op) bool { return o.kind == tableOp }), &e)
		stored.Journal[i] = e.Bytes
	}
	return lease, stored, err
}

func (s *tableSimulation) writeTable() {
	for i, r := range s.records {
		time.Sleep(time.Until(s.written[i].Go()))
		payload := fmt.Sprintf(`{"k":%q,"v":%d}`, r.Key, r.V)
		if r.Deletes {
			payload = ""
		}
		if s.topic.Write(0, r.Key, payload, r.From); s.compacted {
			s.topic.Compact()
		}
	}
}

func (s *tableSimulation) simulate(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		go s.writeTable()
		s.run()
		for _, shared := range s.copies {
			shared.Close()
		}
	})
	if !s.stopped {
		s.checkRows()
	}
}

type joinedRow struct {
	t        value.Time
	k        string
	n        int64
	v, total *int64
}

func (s *tableSimulation) rows(output int) (rows []joinedRow) {
	var documents []string
	for key, doc := range s.redis.data.documents {
		if key.output == output {
			var row joinedRow
			var t string
			if err := json.Unmarshal([]byte(doc.row), &[]any{&t, &row.k, &row.n, &row.v, &row.total}); err != nil {
				s.complain("%s: %v", doc.row, err)
			}
			row.t, _ = value.ParseTime(t)
			rows, documents = append(rows, row), append(documents, doc.row)
		}
	}
	if slices.Sort(documents); s.spec.Outputs[output].Appends {
		s.compare("appended rows", documents, s.redis.data.appended[output])
	}
	return rows
}

func (s *tableSimulation) checkRows() {
	type window struct {
		end value.Time
		k   string
	}
	sums, events := map[window][2]int64{}, s.rows(0)
	if want := len(s.log) - len(s.scenario.Dropped(s.log, s.rules)); len(events) != want {
		s.complain("%d rows for %d events", len(events), want)
	}
	for _, row := range events {
		s.checkAnswer(row, s.log[row.n].Arrival)
		w := window{row.t.CeilTo(20*value.Second, 0), row.k}
		sums[w] = [2]int64{sums[w][0] + 1, sums[w][1] + orZero(row.v)}
	}
	windows := s.rows(1)
	for _, row := range windows {
		s.checkAnswer(row, row.t-3*value.Second) // an event can be dated that far ahead of its arrival
		if want := sums[window{row.t, row.k}]; want != [2]int64{row.n, orZero(row.total)} {
			s.complain("the window of %s at %s has %d events and the sum %d, but its events give %v", row.k, row.t, row.n, orZero(row.total), want)
		}
	}
	if len(windows) != len(sums) {
		s.complain("%d windows, want %d", len(windows), len(sums))
	}
}

func orZero(v *int64) int64 {
	if v == nil {
		return 0
	}
	return *v
}

// checkAnswer wants the oracle's answer for the table as it stood at some moment after the row's event arrived.
// What compaction leaves depends on when each copy read the topic, so there the sums are the only check.
func (s *tableSimulation) checkAnswer(row joinedRow, arrived value.Time) {
	var got any
	if row.v != nil {
		got = *row.v
	}
	seen, _ := slices.BinarySearch(s.written, arrived)
	for ; seen <= len(s.records); seen++ {
		if s.compacted || oracle.TableAt(s.records[:seen], row.k, row.t) == got {
			return
		}
	}
	s.complain("%s at %s joined %v", row.k, row.t, got)
}

func TestTableJoinIsExactThroughFaultsAndCompaction(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds/10; seed++ {
		s := newTableSimulation(t, seed, true)
		if s.simulate(t); len(s.problems) > 0 {
			t.Fatalf("seed %d, %s, compacted %t, faults %v: %s", seed, s.plan.Shape, s.compacted, s.faults, s.problems[0])
		}
	}
}

func TestSimulationCatchesAJournalWithoutTheTablesAnswers(t *testing.T) {
	for seed := range 100 {
		s := newTableSimulation(t, seed, false)
		if s.simulate(t); len(s.problems) > 0 {
			t.Logf("seed %d: %s", seed, s.problems[0])
			return
		}
	}
	t.Error("nothing went wrong without them")
}
