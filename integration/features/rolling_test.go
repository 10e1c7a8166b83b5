package features

import (
	"fmt"
	"strings"
	"testing"

	"tidemark/integration/testbed"
)

const rollingJob = `inputs: {events: NAME-in}
event_ordering: {out_of_order: 0s, late_arrival: none}
outputs: {output: {redis: {prefix: NAME, id: id}, when_empty: delete}}
query: |
  SELECT id, COUNT(*) AS n FROM events TIMESTAMP BY ts GROUP BY id, HoppingWindow(minute, 3, 1)`

func eventAt(id string, minute int) string {
	return fmt.Sprintf(`{"id":%q,"ts":"2026-01-15T10:%02d:30Z"}`, id, minute)
}

func TestQuietKeyIsDeletedAndABackfillDoesNotBringItBack(t *testing.T) {
	s := newScenario(t)
	s.define(rollingJob)
	s.send(eventAt("a", 0), eventAt("b", 1), eventAt("b", 2))
	instance := s.Start()
	s.awaitDocuments(testbed.Hashes{"a": {"id": "a", "n": "1"}, "b": {"id": "b", "n": "1"}})
	s.Stop(instance)
	s.send(eventAt("b", 4))
	instance = s.Start()
	onlyB := testbed.Hashes{"b": {"id": "b", "n": "2"}}
	s.awaitDocuments(onlyB)
	s.Stop(instance)
	s.succeed(nil, "run", s.File, "--from", "2026-01-15T10:00:00Z", "--to", "2026-01-15T10:02:30Z", "--listen", "127.0.0.1:0")
	equal(t, s.documents(), onlyB)
}

func TestCheckPointsOutAndRefusesWhenEmpty(t *testing.T) {
	s := newScenario(t)
	const warning = "keeps its last window's values for ever"
	for _, c := range []struct {
		edits   []string
		warns   bool
		refusal string
	}{
		{},
		{edits: []string{", when_empty: delete", ""}, warns: true},
		{edits: []string{", when_empty: delete", "", "id: id", "id: [id, t]", "AS n", "AS n, MIN(ts) AS t"}},
		{edits: []string{"id: id", "id: [id, t]", "AS n", "AS n, System.Timestamp() AS t"}, refusal: "named by t, which changes"},
		{edits: []string{"id: id", "type: stream"}, refusal: "can take when_empty: zero"},
		{edits: []string{"id: id", "type: stream", "delete", "zero"}},
		{edits: []string{"HoppingWindow", "SessionWindow"}, refusal: "tumbling, hopping or sliding"},
	} {
		s.define(strings.NewReplacer(c.edits...).Replace(rollingJob))
		if c.refusal != "" {
			s.Refusal(testbed.Processor(t, nil, "check", s.File), c.refusal)
		} else if log := s.succeed(nil, "check", s.File).Log(); strings.Contains(log, warning) != c.warns {
			t.Errorf("with %q, check says: %s", c.edits, log)
		}
	}
}
