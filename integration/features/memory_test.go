package features

import (
	"strings"
	"testing"

	"tidemark/integration/testbed"
)

func TestSmallMessagesThatAskForGigabytesAreSetAside(t *testing.T) {
	s := newScenario(t)
	s.define(`memory: 200MiB
inputs: {e: NAME-in}
event_ordering: {out_of_order: 5s, late_arrival: 1m}
outputs: {output: {redis: {prefix: NAME, id: id}}}
query: SELECT e.id, e.note, x.ArrayValue AS n FROM e TIMESTAMP BY ts CROSS APPLY GetArrayElements(e.v) AS x`)
	const ts = `"ts":"2026-01-01T00:00:00Z"`
	s.send(
		strings.Repeat("{}", 400_000),
		`{"id":"huge",`+ts+`,"note":"`+strings.Repeat("x", 400_000)+`","v":[`+strings.Repeat("1,", 200_000)+`1]}`,
		`{"id":"good",`+ts+`,"v":[7]}`,
	)
	s.runToEnd()
	equal(t, s.documents(), testbed.Hashes{"good": {"id": "good", "n": "7"}})
}
