package features

import (
	"testing"

	"tidemark/integration/testbed"
)

func TestScriptThatLoopsOrThrowsCostsOnlyItsEvent(t *testing.T) {
	s := newScenario(t)
	s.write("double.js", `function main(n) { while (n === 0) {} if (n < 0) throw new Error("below zero"); return 2 * n; }`)
	s.define(`inputs: {events: NAME-in}
outputs: {output: {redis: {prefix: NAME, id: id}}}
functions: {twice: {file: double.js, returns: float}}
query: SELECT id, udf.twice(n) AS n FROM events`)
	s.send(`{"id":"a","n":1}`, `{"id":"loops","n":0}`, `{"id":"throws","n":-1}`, `{"id":"b","n":2}`)
	s.runToEnd()
	equal(t, s.documents(), numbered("2.0", "4.0"))
	s.expectLetters("run_time_error", "below zero")
}

func TestScriptedAggregateSurvivesACrash(t *testing.T) {
	s := newScenario(t)
	s.define(`checkpoint_interval: 200ms
inputs: {events: NAME-in}
event_ordering: {out_of_order: 0s, late_arrival: none}
outputs: {output: {redis: {prefix: NAME, id: id}}}
functions:
  trail:
    type: aggregate
    source: |
      function main() {
        this.init = function () { this.seen = new Map(); };
        this.accumulate = function (value, time) { this.seen.set(time.getUTCSeconds(), value); };
        this.computeResult = function () { return Array.from(this.seen).join(" "); };
      }
query: SELECT id, uda.trail(v) AS n FROM events TIMESTAMP BY ts GROUP BY id, TumblingWindow(minute, 1)`)
	s.send(`{"id":"a","v":"x","ts":"2026-01-01T00:00:01Z"}`, `{"id":"a","v":"y","ts":"2026-01-01T00:00:02Z"}`)
	first := s.Start()
	s.awaitCheckpoint(2)
	s.must(first.Close())
	s.send(`{"id":"a","v":"z","ts":"2026-01-01T00:00:03Z"}`, `{"id":"closer","v":"","ts":"2026-01-01T00:05:00Z"}`)
	s.Start()
	s.awaitDocuments(testbed.Hashes{"a": {"id": "a", "n": "1,x 2,y 3,z"}})
}
