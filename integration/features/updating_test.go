package features

import (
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
