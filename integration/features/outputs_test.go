package features

import (
	"encoding/json"
	"testing"

	"github.com/redis/go-redis/v9"

	"tidemark/integration/testbed"
	"tidemark/internal/suite"
)

// scoring runs a job over four scores, of which Ana's second replaces her first and Cy's is a withdrawal.
func (s *scenario) scoring(rest string) *testbed.Process {
	s.define("inputs: {scores: NAME-in}\n" + rest)
	s.send(`{"id":"ana","n":5,"team":"red"}`, `{"id":"cy","n":7}`, `{"id":"ana","n":3}`, `{"id":"cy","n":0}`)
	return s.runToEnd()
}

func TestJSONDocuments(t *testing.T) {
	s := newScenario(t)
	s.scoring(`outputs: {output: {redis: {prefix: NAME, id: id, type: json, ttl: 1h, delete_when: n = 0}}}
query: SELECT id, n, team FROM scores`)
	rows, err := suite.ParseRows(s.Redis.Get(t.Context(), s.Name+":ana").Val())
	if err != nil || len(rows) != 1 {
		t.Fatal(rows, err)
	}
	delete(rows[0], "_stamp")
	if d := suite.Compare([]suite.Row{{"id": "ana", "n": json.Number("3"), "team": nil}}, rows); d != nil {
		t.Error(d)
	}
	equal(t, s.Redis.TTL(t.Context(), s.Name+":ana").Val() > 0, true)
	equal(t, s.Redis.Exists(t.Context(), s.Name+":cy").Val(), 0)
}

func TestTwoOutputsMergeIntoOneHash(t *testing.T) {
	s := newScenario(t)
	s.must(s.Redis.HSet(t.Context(), s.Name+":ana", "email", "ana@example.org").Err())
	s.scoring(`outputs:
  points: {redis: {prefix: NAME, id: id, merge: true}}
  teams: {redis: {prefix: NAME, id: id, merge: true}}
query: |
  SELECT id, n INTO points FROM scores
  SELECT id, team INTO teams FROM scores WHERE team IS NOT NULL`)
	equal(t, s.documents(), testbed.Hashes{"ana": {"id": "ana", "n": "3", "team": "red", "email": "ana@example.org"}, "cy": {"id": "cy", "n": "0"}})
}

func TestSortedSet(t *testing.T) {
	s := newScenario(t)
	s.scoring(`outputs: {output: {redis: {prefix: NAME, type: sorted_set, member: id, score: n}}}
query: SELECT id, n FROM scores`)
	equal(t, s.Redis.ZRangeWithScores(t.Context(), s.Name, 0, -1).Val(), []redis.Z{{Member: "cy"}, {Member: "ana", Score: 3}})
}

func TestRedisStream(t *testing.T) {
	s := newScenario(t)
	s.scoring(`outputs: {output: {redis: {prefix: NAME, type: stream, id: id}}}
query: SELECT id, n, team FROM scores`)
	equal(t, s.stream("NAME:ana"), []fields{{"id": "ana", "n": "5", "team": "red"}, {"id": "ana", "n": "3"}})
	equal(t, s.stream("NAME:cy"), []fields{{"id": "cy", "n": "7"}, {"id": "cy", "n": "0"}})
}

func TestKafkaTopicWithAKey(t *testing.T) {
	s := newScenario(t)
	s.createTopic("NAME-out")
	s.scoring(`outputs: {output: {kafka: {topic: NAME-out, key: id}}}
query: SELECT id, n FROM scores WHERE n > 0`)
	var got []string
	ids := map[string]bool{}
	for _, record := range s.consume(s.Kafka.Addr, "NAME-out", 3) {
		got = append(got, string(record.Key)+" "+string(record.Value))
		for _, header := range record.Headers {
			ids[string(header.Value)] = true
			equal(t, header.Key, "tidemark-id")
		}
	}
	equal(t, got, []string{`ana {"id":"ana","n":5}`, `cy {"id":"cy","n":7}`, `ana {"id":"ana","n":3}`})
	equal(t, len(ids), 3)
}

func TestChangeTrackingAndCapture(t *testing.T) {
	s := newScenario(t)
	s.scoring(`outputs:
  tracked: {redis: {prefix: NAME, id: id, delete_when: n = 0, changes: NAME-keys}}
  captured: {redis: {prefix: NAME-json, id: id, type: json, changes: {stream: NAME-values, values: true}}}
query: |
  SELECT id, n INTO tracked FROM scores
  SELECT id, n INTO captured FROM scores WHERE id = 'ana'`)
	ana, cy := fields{"key": s.Name + ":ana", "op": "upsert"}, fields{"key": s.Name + ":cy", "op": "upsert"}
	equal(t, s.stream("NAME-keys"), []fields{ana, cy, ana, {"key": s.Name + ":cy", "op": "delete"}})
	equal(t, s.stream("NAME-values"), []fields{
		{"key": s.Name + "-json:ana", "op": "upsert", "value": `{"id":"ana","n":5}`},
		{"key": s.Name + "-json:ana", "op": "upsert", "value": `{"id":"ana","n":3}`},
	})
}

func TestStandardOutputHoldsOnlyRows(t *testing.T) {
	run := newScenario(t).scoring("outputs: {output: stdout}\nquery: SELECT n / 2.0 AS half, team FROM scores WHERE id = 'ana'")
	equal(t, run.Stdout(), "{\"half\":2.5,\"team\":\"red\"}\n{\"half\":1.5,\"team\":null}\n")
}
