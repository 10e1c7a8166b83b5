package features

import "testing"

func TestScriptThatAllocatesWithoutEndCostsOnlyItsEvent(t *testing.T) {
	s := newScenario(t)
	s.write("double.js", `function main(n) {
		for (hoard = []; n === 0; ) hoard.push("x".repeat(1e6));
		return n < 0 ? new Array(-n).fill(0).length : 2 * n;
	}`)
	s.define(`memory: 200MiB
inputs: {events: NAME-in}
outputs: {output: {redis: {prefix: NAME, id: id}}}
functions: {twice: {file: double.js, returns: float}}
query: SELECT id, udf.twice(n) AS n FROM events`)
	s.send(`{"id":"a","n":1}`, `{"id":"hoards","n":0}`, `{"id":"fills","n":-30000000}`, `{"id":"b","n":2}`)
	s.runToEnd()
	equal(t, s.documents(), numbered("2.0", "4.0"))
	s.expectLetters("run_time_error", "needs over 25 MiB") // on a slow machine the first meets the time limit
}
