package job

import (
	"strings"
	"testing"
)

func TestEverySpellingOfAListNamesTheSameTopics(t *testing.T) {
	t.Setenv("TOPICS", "b, a")
	for spelling, want := range map[string]string{
		"[a, b]": "a, b", "{topic: [b, a, b]}": "a, b", `{topic: "${TOPICS}"}`: "a, b", "{topic: [a]}": "a", "a": "a",
	} {
		in := mustLoad(t, jobWith("inputs: {in: "+spelling+"}")).Inputs["in"]
		if in.Topic != want || (in.Topics != nil) != strings.Contains(want, ",") {
			t.Errorf("%s gives %q and %v", spelling, in.Topic, in.Topics)
		}
	}
}

func TestPatternLeavesOutTheJobsOwnTopics(t *testing.T) {
	j := mustLoad(t, jobWith("inputs: {in: {topic_pattern: 'ev|.*e.*s|.*shuffle'}}\noutputs: {out: {kafka: results}}"))
	stored, err := j.Under(j.Definition())
	if err != nil {
		t.Fatal(err)
	}
	for topic, want := range map[string]bool{
		"ev": true, "events": true, "ev2": false, "results": false, "__consumer_offsets": false, "tidemark.x.shuffle": false, "tidemark.x.triggers": false,
	} {
		if j.Inputs["in"].Topics.Has(topic) != want || stored.Inputs["in"].Topics.Has(topic) != want {
			t.Errorf("%s: want %v", topic, want)
		}
	}
}

func TestWrongTopicsAreRefused(t *testing.T) {
	for input, want := range map[string]string{
		"{topic: 'ev-.*'}":                     "use topic_pattern",
		"{topic: 'a,,b'}":                      "expected a Kafka topic",
		"{topic: []}":                          "is empty",
		"{topic_pattern: '*-ev'}":              "expected a regular expression",
		"{topic_pattern: 'a)|(b'}":             "expected a regular expression",
		"{topic: a, topic_pattern: b}":         "cannot stand beside topic",
		"{topic_pattern: a, format: parquet}":  "cannot be read from a topic",
		"{reference: r.csv, topic_pattern: a}": "does not apply to reference data",
	} {
		if got := refusal(t, jobWith("inputs: {in: "+input+"}")); !strings.Contains(got, want) {
			t.Errorf("%s: %s", input, got)
		}
	}
}
