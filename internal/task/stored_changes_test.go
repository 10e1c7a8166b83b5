package task

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/table"
	"tidemark/internal/table/tabletest"
	"tidemark/internal/value"
)

// changingRunsToRecord gives the jobs whose rows can change, those with a gatherer, and one whose table does.
func changingRunsToRecord() map[string]storedRun {
	runs := map[string]storedRun{}
	runOf := func(scenario oracle.Scenario) storedRun {
		run := storedRun{Query: scenario.Query, Options: scenario.Options(), Output: OutputSpec{ID: []string{"t", "k", "n"}}}
		// The whole log pauses halfway. This part of it does not, so the journal holds events too.
		run.Options.OneTask, run.Log = true, logToRecord(scenario.Inputs)[:46]
		return run
	}
	for i, maker := range oracle.UpdatingMakers {
		scenario := maker(rand.New(rand.NewPCG(uint64(i), 4)))
		runs[scenario.Name] = runOf(scenario)
	}
	const (
		columns = "SELECT System.Timestamp() AS t, k, 0 AS n, COUNT(*) AS c, SUM(v) AS v FROM "
		byKey   = columns + "a TIMESTAMP BY ts GROUP BY k, "
	)
	for name, query := range map[string]string{
		"tumbling":           byKey + "Tumbling(second, 10)",
		"hopping":            byKey + "Hopping(second, 15, 5) HAVING COUNT(*) <> 2",
		"session":            byKey + "Session(second, 5, 30) OVER (PARTITION BY k)",
		"shared session":     byKey + "Session(second, 2, 30)",
		"window over window": columns + "(" + byKey + "Tumbling(second, 4) HAVING COUNT(*) <> 2) GROUP BY k, Hopping(second, 24, 12)",
	} {
		run := runOf(oracle.Scenario{Query: query, Inputs: 1})
		run.Options.ReviseWithin = value.Day
		for i := 3; i < len(run.Log); i += 4 {
			run.Log[i].Own = run.Log[i/2].Own // so those after the kill correct results from before it
		}
		runs["revised "+name] = run
	}
	for i, maker := range slices.Concat(oracle.GlobalMakers[:4], oracle.RunningGlobalMakers) {
		scenario := maker(rand.New(rand.NewPCG(uint64(i), 4)))
		run := runOf(scenario)
		run.Options.OneTask, run.Options.Repartition = false, 2
		runs["gathered "+scenario.Name] = run
	}
	joined := runOf(oracle.Scenario{Query: "SELECT System.Timestamp() AS t, a.k, a.id AS n, r.v FROM a TIMESTAMP BY ts JOIN r ON a.k = r.k", Inputs: 1})
	joined.Options.Tables = map[string]plan.TableOptions{"r": {Key: []string{"k"}}}
	runs["table join"] = joined
	return runs
}

// notRewritten leaves out the rows that can change and whose documents this run has written or deleted.
func (s *simulation) notRewritten(rows []string) []string {
	if !plan.UpdatesOf(s.plan.Outputs[0]).Possible() {
		return rows
	}
	written := map[string]bool{}
	for _, doc := range s.redis.data.documents {
		written[idOfRow(doc.row)] = true
	}
	return slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return written[idOfRow(row)] })
}

// joinTableThatChangesHalfway replaces every row of the table, from the beginning of time, as the job is killed.
// After that, only the journal knows what the events before the kill joined.
func (s *simulation) joinTableThatChangesHalfway() {
	s.adapt = func(o *owner, deps *Dependencies) {
		topic := new(tabletest.Topic)
		write := func(v int) {
			for _, e := range s.log {
				topic.Write(0, e.K, fmt.Sprintf(`{"k":%q,"v":%d}`, e.K, v), value.UnixEpoch)
			}
		}
		write(1)
		change := time.AfterFunc(time.Until(s.halfway())-time.Microsecond, func() { write(2) })
		shared := topic.Table(table.NewSchema(s.plan, s.plan.References[0], "json"), "json")
		deps.Tables = map[string]*table.Shared{"r": shared}
		s.incarnated.Go(func() {
			<-o.gone
			change.Stop()
			shared.Close()
		})
	}
}
