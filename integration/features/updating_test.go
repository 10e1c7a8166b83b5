package features

import (
	"errors"
	"fmt"
	"testing"

	"tidemark/integration/testbed"
)

const topTwo = `inputs: {scores: NAME-in}
query: |
  WITH ranked AS (
    SELECT team, id, SUM(n) AS total, ROW_NUMBER() OVER (PARTITION BY team ORDER BY SUM(n) DESC) AS place
    FROM scores GROUP BY team, id)
`

func TestLiveTopThroughAKill(t *testing.T) {
	s := newScenario(t)
	s.createTopic("NAME-out")
	s.define(topTwo + `  SELECT team, id, total INTO documents FROM ranked WHERE place <= 2
  SELECT team, id, total INTO changes FROM ranked WHERE place <= 2
outputs:
  documents: {redis: {prefix: NAME, id: [team, id]}}
  changes: {kafka: {topic: NAME-out, key: [team, id]}}`)
	total := func(id, n string) map[string]string { return map[string]string{"team": "red", "id": id, "total": n} }
	instance := s.Start()
	s.send(`{"team":"red","id":"ana","n":5}`)
	s.awaitDocuments(testbed.Hashes{"red:ana": total("ana", "5")})
	s.send(`{"team":"red","id":"ben","n":3}`)
	s.awaitDocuments(testbed.Hashes{"red:ana": total("ana", "5"), "red:ben": total("ben", "3")})
	s.must(instance.Close())

	s.Start()
	s.send(`{"team":"red","id":"cy","n":4}`)
	s.awaitDocuments(testbed.Hashes{"red:ana": total("ana", "5"), "red:cy": total("cy", "4")})
	s.send(`{"team":"red","id":"ben","n":9}`)
	s.awaitDocuments(testbed.Hashes{"red:ana": total("ana", "5"), "red:ben": total("ben", "12")})
	byKey := map[string][]string{}
	for _, record := range s.consume(s.Kafka.Addr, "NAME-out", 6) {
		value := string(record.Value)
		if record.Value == nil {
			value = "tombstone"
		}
		byKey[string(record.Key)] = append(byKey[string(record.Key)], value)
	}
	equal(t, byKey, map[string][]string{
		"red:ana": {`{"team":"red","id":"ana","total":5}`},
		"red:ben": {`{"team":"red","id":"ben","total":3}`, "tombstone", `{"team":"red","id":"ben","total":12}`},
		"red:cy":  {`{"team":"red","id":"cy","total":4}`, "tombstone"},
	})
}

func TestEditsOfRunningTotalsRewriteEveryDocument(t *testing.T) {
	s := newScenario(t)
	s.write("teams.csv", "team,coach\nred,kim\nblue,lee\n")
	result := "SELECT t.*, c.coach FROM totals t JOIN teams c ON t.team = c.team "
	deploy := func(top, prefix, columns, rest string) *testbed.Process {
		s.define(top + `
inputs: {scores: NAME-in, teams: {reference: teams.csv}}
outputs: {output: {redis: {prefix: ` + prefix + `, id: team}}}
query: |
  WITH totals AS (SELECT team, ` + columns + ` FROM scores GROUP BY team)
  ` + result + rest)
		return s.Start()
	}
	const sum = "SUM(n) AS total"
	deploy("", "NAME", sum, "")
	s.send(`{"team":"red","n":5}`, `{"team":"red","n":3}`, `{"team":"blue","n":1}`)
	s.awaitDocuments(testbed.Hashes{"red": {"team": "red", "coach": "kim", "total": "8"}, "blue": {"team": "blue", "coach": "lee", "total": "1"}})

	const both = sum + ", MAX(n) AS best"
	red := fields{"team": "red", "coach": "kim", "total": "8", "best": "5"}
	deploy("revision: 2", "NAME", both, "")
	s.awaitDocuments(testbed.Hashes{"red": red, "blue": {"team": "blue", "coach": "lee", "total": "1", "best": "1"}})

	// What follows keeps the totals, and so needs no log.
	ends, err := s.Kafka.Admin.ListEndOffsets(t.Context(), s.Name+"-in")
	s.must(err)
	trimmed, err := s.Kafka.Admin.DeleteRecords(t.Context(), ends.Offsets())
	s.must(errors.Join(err, trimmed.Error()))
	s.Refusal(deploy("revision: 2", "NAME:new", both, ""), "running results are all written again", "revision: 3")
	deploy("revision: 3", "NAME:new", both, "")
	blue := fields{"team": "blue", "coach": "lee", "total": "1", "best": "1"}
	s.awaitDocuments(testbed.Hashes{"red": red, "blue": blue, "new:red": red, "new:blue": blue})
	deploy("revision: 4", "NAME:new", both, "WHERE t.total > LEN(c.coach)")
	s.awaitDocuments(testbed.Hashes{"red": red, "blue": blue, "new:red": red})
	result = "SELECT * FROM totals"
	s.Refusal(deploy("revision: 5", "NAME:new", both+", MIN(n) AS worst", ""), "output output for ever", "on_short_log")
	deploy("revision: 5\non_short_log: incomplete", "NAME:new", both+", MIN(n) AS worst", "")
	testbed.Eventually(t, func() error {
		if got := s.Redis.HGetAll(t.Context(), s.Name+":new:blue").Val(); got["total"] != "1" || got["worst"] != "" || got["_incomplete"] == "" {
			return fmt.Errorf("got %v", got)
		}
		return nil
	})
}

func TestOutputsThatCannotFollowChangesAreRefused(t *testing.T) {
	s := newScenario(t)
	for output, reason := range map[string]string{
		"redis: {prefix: NAME, type: stream}": "can only add rows",
		"kafka: {topic: NAME-out}":            "can only add rows",
		"kafka: {topic: NAME-out, key: team}": "Add a column for the ROW_NUMBER in ranked",
	} {
		s.define(topTwo + "  SELECT * FROM ranked WHERE place <= 2\noutputs: {output: {" + output + "}}")
		s.Refusal(testbed.Processor(t, nil, "check", s.File), reason)
	}
	s.define(topTwo + "  SELECT *, System.Timestamp() AS t FROM ranked WHERE place <= 2\noutputs: {output: {redis: {prefix: NAME, id: [team, id, t]}}}")
	contains(t, s.succeed(nil, "check", s.File).Stdout(), "state lives for ever")
	s.Refusal(testbed.Processor(t, nil, "run", s.File, "--from", "2026-01-01T00:00:00Z", "--to", "2026-01-02T00:00:00Z", "--replace", "--listen", "127.0.0.1:0"), "its rows change")
}
