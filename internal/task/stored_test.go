package task

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/function"
	"tidemark/internal/migrate"
	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/stream/state"
	"tidemark/internal/value"
)

var recordInto = flag.String("record", "", "a folder in testdata to fill with this release's stored state, for each run that it lacks")

// storedRun is a job, and what the servers held when every instance of it was killed halfway.
type storedRun struct {
	Query       string
	Options     plan.Options
	Output      OutputSpec
	Log         []*oracle.Event
	Format      int    // 0 stands for 1
	RunMetadata []byte `json:"Charter"`
	Tasks       map[string]storedState
	Fragments   map[int32][][]byte `json:"Parcels"`
	Before, All []string           // the results before the kill, and those of an unbroken run
}

type storedState struct {
	State    []byte // in format 1
	Segments []state.Segment
	Saved    uint64
	Journal  [][]byte
}

// The files in testdata hold each operator's state as earlier releases wrote it, and are never rewritten.
// This release must pick each job up where it was, and finish it exactly.
func TestStoredStateStillOpens(t *testing.T) {
	if *recordInto != "" {
		recordRuns(t, filepath.Join("testdata", *recordInto))
	}
	paths, _ := filepath.Glob("testdata/*/*.json")
	if len(paths) < len(oracle.Makers) {
		t.Fatalf("only %d stored runs", len(paths))
	}
	for _, path := range paths {
		run := readStoredRun(t, path)
		s := run.simulation(t)
		// The events before the checkpoint are gone, so only the stored state can stand for them.
		run.restoreServers(s)
		after := s.resultsBetween(t, s.halfway(), s.kafka.lastVisible.Add(2*time.Minute))
		got := slices.Compact(slices.Sorted(slices.Values(append(after, s.notRewritten(run.Before)...))))
		if difference := oracle.Difference(run.All, got); difference != "" || len(s.problems) > 0 {
			t.Errorf("%s: %v %s", path, s.problems, difference)
		}
	}
}

func TestReplayOfAFormat1JournalIntoAnAppendingOutputIsPointedOut(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*/tumbling.json")
	for _, path := range paths {
		for _, appends := range []bool{false, true} {
			run := readStoredRun(t, path)
			run.Output = OutputSpec{Appends: appends, ID: run.Output.ID}
			s, logged := run.simulation(t), new(strings.Builder)
			run.restoreServers(s)
			s.adapt = func(_ *owner, deps *Dependencies) { deps.Log = slog.New(slog.NewTextHandler(logged, nil)) }
			s.resultsBetween(t, s.halfway(), s.halfway().Add(time.Minute))
			if warned := strings.Contains(logged.String(), "did not stop this task cleanly"); warned != (appends && run.Format < 2) {
				t.Errorf("%s, appending %t: warned is %t", path, appends, warned)
			}
		}
	}
	if len(paths) == 0 {
		t.Fatal("no stored run")
	}
}

func (run *storedRun) simulation(t *testing.T) *simulation {
	s := &simulation{scenario: oracle.Scenario{Query: run.Query}, rules: oracle.Rules{OutOfOrder: 3 * value.Second, Late: 6 * value.Second}, log: run.Log}
	if err := s.specify(run.Options, run.Output, 4*time.Second); err != nil {
		t.Fatal(err)
	}
	s.kafka, s.redis = newFakeKafka(s, nil, 2, false), newFakeRedis(s)
	s.spec.Rules.Revise, s.spec.Rules.ReviseWithin = run.Options.ReviseWithin > 0, run.Options.ReviseWithin
	if run.Options.Tables != nil {
		s.joinTableThatChangesHalfway()
	}
	return s
}

func (run *storedRun) restoreServers(s *simulation) {
	s.redis.data.runMetadata = checkpoint.Versioned{Format: max(run.Format, 1), Bytes: run.RunMetadata}
	if run.Format == 0 {
		// These were recorded without the lines for the shape and the topics, which a real run has first.
		old, _ := migrate.ReadMetadata(run.RunMetadata)
		lines := append(migrate.Fingerprint(s.plan)[:1+len(s.plan.Inputs)], old.Fingerprint...)
		var e value.Encoder
		e.Time(old.Generation)
		e.Time(old.From)
		e.Len(len(lines))
		for _, line := range lines {
			e.Text(line)
		}
		e.Len(len(old.Partitions))
		for _, count := range old.Partitions {
			e.Uint(uint64(count))
		}
		s.redis.data.runMetadata.Bytes = e.Bytes
	}
	for name, task := range run.Tasks {
		if task.State != nil {
			task.Segments = []state.Segment{{Bytes: task.State}}
		}
		s.redis.data.tasks[name] = &storedTask{state: task.Segments, format: max(run.Format, 1), saved: task.Saved, journal: task.Journal}
		if len(task.Segments) == 0 {
			continue
		}
		d := value.Decoder{Bytes: task.Segments[0].Bytes}
		for range d.Len() {
			inputPartition, next, _ := loadOp(&d).partition, d.Int(), d.Bool()
			for i, rec := range s.kafka.records[inputPartition] {
				if rec.Offset < next {
					s.kafka.records[inputPartition][i].Payload = nil
				}
			}
		}
	}
	for partition, fragments := range run.Fragments {
		inputPartition := record.InputPartition{Input: len(s.plan.Inputs), Partition: partition}
		for offset, fragment := range fragments {
			s.kafka.records[inputPartition] = append(s.kafka.records[inputPartition], fakeRecord{Message: record.Message{Offset: int64(offset), Payload: fragment}})
		}
	}
}

func (s *simulation) halfway() time.Time { return s.log[len(s.log)/2].Arrival.Go() }

// resultsBetween runs the tasks for a stretch of time, kills them, and gives the final documents.
func (s *simulation) resultsBetween(t *testing.T, start, end time.Time) (rows []string) {
	synctest.Test(t, func(*testing.T) {
		time.Sleep(time.Until(start))
		ctx, kill := context.WithCancelCause(context.Background())
		s.startTasks(ctx)
		time.Sleep(time.Until(end))
		kill(ErrLost)
		s.incarnated.Wait()
	})
	for _, doc := range s.redis.data.documents {
		if doc.version.Finality == record.Complete && !doc.version.Deletes() {
			rows = append(rows, doc.row)
		}
	}
	return slices.Sorted(slices.Values(rows))
}

func runsToRecord() map[string]storedRun {
	runs := map[string]storedRun{}
	for i, maker := range oracle.Makers {
		scenario := maker(rand.New(rand.NewPCG(uint64(i), 4)))
		run := storedRun{Query: scenario.Query, Options: scenario.Options(), Output: OutputSpec{Appends: i%2 == 0, ID: []string{"t", "k", "n"}}}
		if run.Options.OneTask = true; scenario.Provisional && !run.Output.Appends {
			run.Output.Provisional = time.Second
		}
		runs[scenario.Name] = run
	}
	const from = " FROM a TIMESTAMP BY ts "
	for name, query := range map[string]string{
		"other aggregates": "SELECT System.Timestamp() AS t, k, 0 AS n, STDEV(v / 3.0) AS s, PERCENTILE_CONT(0.5) OVER (ORDER BY v) AS p, " +
			"CollectTop(2, id) OVER (ORDER BY v DESC) AS c, MAX(ts) AS m, uda.total(g) AS u" + from + "GROUP BY k, Hopping(second, 20, 5)",
		"approximate aggregates": "SELECT System.Timestamp() AS t, k, 0 AS n, APPROX_COUNT_DISTINCT(v) AS d, APPROX_PERCENTILE(v, 0.5) AS p, " +
			"FIRST_VALUE(id) AS f, LAST_VALUE(id) AS l, SUM(v) FILTER (WHERE g < 2) AS s" + from + "GROUP BY k, Hopping(second, 20, 5)",
		"distinct over": "SELECT System.Timestamp() AS t, k, id AS n, COUNT(DISTINCT g) OVER (PARTITION BY k LIMIT DURATION(minute, 1)) AS d" + from,
		"anomalies": "SELECT System.Timestamp() AS t, k, id AS n, AnomalyDetection_SpikeAndDip(v, 95, 15, 'spikes') OVER (LIMIT DURATION(minute, 1)) AS s, " +
			"AnomalyDetection_ChangePoint(v, 80, 15) OVER (LIMIT DURATION(minute, 1)) AS c" + from,
		"pattern": "SELECT System.Timestamp() AS t, k, n, m" + from + "MATCH_RECOGNIZE (LIMIT DURATION(second, 30) PARTITION BY k " +
			"MEASURES First(p.k) AS k, First(p.id) AS n, Max(q.v) AS m AFTER MATCH SKIP TO NEXT ROW PATTERN (p q+ r) DEFINE q AS q.g < 2, r AS r.g = 2) AS x",
	} {
		run := runs["tumbling"]
		run.Query, run.Options.IncludesStart, run.Options.Scripts = query, false, []function.Script{{Name: "total", Aggregate: true, Source: `function main() {
			this.init = () => { this.sum = 0 }; this.accumulate = (v) => { this.sum += v }; this.computeResult = () => this.sum }`}}
		runs[name] = run
	}
	local, fallsBack := runs["tumbling"], runs["tumbling"]
	local.Query = "SELECT System.Timestamp() AS t, k, 0 AS n, COUNT(*) AS c" + from + "GROUP BY k, Hopping(Duration(day, 2), Hop(day, 1), Offset(second, 7290))"
	local.Options.TimeZone = "Europe/Berlin"
	fallsBack.Query = "SELECT System.Timestamp() AS t, k, 0 AS n, COUNT(*) AS c" + from + "GROUP BY k, Sliding(second, 9) HAVING COUNT(*) <> 2"
	fallsBack.Options.WhenEmpty = map[string]plan.WhenEmpty{"output": plan.WhenEmptyZero}
	runs["calendar"], runs["when empty"] = local, fallsBack
	perKey, repartitioned := runs["sliding"], runs["tumbling"]
	perKey.Query = strings.Replace(perKey.Query, "BY ts", "BY ts OVER k", 1)
	repartitioned.Options.OneTask, repartitioned.Options.Repartition = false, 2
	runs["clock for each key"], runs["repartitioned"] = perKey, repartitioned
	maps.Copy(runs, changingRunsToRecord())
	return runs
}

func logToRecord(inputs int) []*oracle.Event {
	return oracle.RandomLog(rand.New(rand.NewPCG(5, 5)), 60, inputs, 2, false)
}

func recordRuns(t *testing.T, dir string) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for name, run := range runsToRecord() {
		path := filepath.Join(dir, strings.ReplaceAll(strings.ToLower(name), " ", "-")+".json")
		if _, err := os.Stat(path); err == nil {
			continue
		}
		if run.Log == nil {
			run.Log = logToRecord(len(run.Options.Inputs))
		}
		unbroken, killed, start := run.simulation(t), run.simulation(t), oracle.Origin.Go().Add(-5*time.Second)
		run.All = unbroken.resultsBetween(t, start, unbroken.kafka.lastVisible.Add(2*time.Minute))
		run.Before = killed.resultsBetween(t, start, killed.halfway())
		run.Format, run.RunMetadata, run.Tasks, run.Fragments = checkpoint.Format, killed.redis.data.runMetadata.Bytes, map[string]storedState{}, map[int32][][]byte{}
		for id, task := range killed.redis.data.tasks {
			clear(task.journal[:task.saved])
			run.Tasks[id] = storedState{nil, task.state, task.saved, task.journal}
		}
		for partition := range killed.plan.InternalPartitions() {
			for _, fragment := range killed.kafka.records[record.InputPartition{Input: len(killed.plan.Inputs), Partition: partition}] {
				run.Fragments[partition] = append(run.Fragments[partition], fragment.Payload)
			}
		}
		encoded, err := json.Marshal(run)
		if err == nil && slices.Equal(run.Before, run.All) {
			err = fmt.Errorf("%s has no results after the kill", name)
		}
		if err == nil {
			err = os.WriteFile(path, encoded, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}
