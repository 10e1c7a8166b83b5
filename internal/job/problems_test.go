package job

import (
	"strings"
	"testing"

	"tidemark/internal/plan"
)

func refusal(t *testing.T, text string) string {
	t.Helper()
	path := writeJob(t, text)
	_, err := Load(path)
	if err == nil {
		t.Fatalf("accepted:\n%s", text)
	}
	return strings.ReplaceAll(err.Error(), path, "job.yaml")
}

func TestRefusals(t *testing.T) {
	for change, want := range map[string]string{
		"name: a:b":                             "job.yaml:1: name: may hold only",
		"redis: ${NOT_SET}":                     "variable NOT_SET is not set",
		"redis: ${A-b}":                         "${NAME:-default}",
		"redis: localhost:6379":                 "expected redis://HOST:PORT",
		"redis: {url: ${REDIS_URL}}":            "line 1 has a variable inside",
		"name:\u00a0a":                          "line 1 has a no-break space",
		"kafka: {}":                             "kafka: needs brokers",
		"kafka: {brokers: []}":                  "kafka.brokers: is empty",
		"kafka:\n\tbrokers: a":                  "line 2 is indented with a tab",
		"kafka: {brokers: a, tls: }":            "write true, false or a block",
		"checkpoint_interval: 30":               "write 30s",
		"memory: 512":                           "with a unit",
		"memory: 1,5GB":                         "with a unit",
		"start: 01/02/2026":                     "year first",
		"inputs: {a: t, A: u}":                  "already set on line 1",
		"inputs: {a: }":                         "inputs.a: is empty",
		"inputs: {r: {reference: r.csv}}":       "at least one input with a topic",
		"inputs: {a: {topic: t, format: xml}}":  "expected json, csv, avro, protobuf, debezium or parquet",
		"inputs: {a: {topic: t, delimiter: x}}": "needs format: csv",
		"event_ordering: {out_of_order: 5s}":    "late_arrival: 1m",
		"event_ordering: {out_of_order: 21d, late_arrival: 0}":                        "at most 20d23h59m59s",
		"event_ordering: {out_of_order: 0, late_arrival: 21d}":                        "at most 20d23h59m59s; none means",
		"outputs: {o: {redis: {prefix: p}}}":                                          "needs id",
		"outputs: {o: {redis: {prefix: tidemark, id: k}}}":                            "own state",
		"outputs: {tidemark: {redis: {id: k}}}":                                       "own state",
		"outputs: {o: {redis: {id: k, index: {by: j}}}}":                              "j must also be in the output's id",
		"outputs: {o: {redis: {id: k, index: {by: k, prefix: o}}}}":                   "writes the same keys",
		"outputs: {o: {redis: {id: k, changes: 'tidemark:x'}}}":                       "own state",
		"outputs: {o: {redis: {id: k, type: json, merge: true}}}":                     "only to type hash",
		"outputs: {o: {redis: {id: k}, kafka: t}}":                                    "exactly one of",
		"outputs: {o: {kafka: t, provisional: 1s}}":                                   "type hash or json",
		"outputs: {a: {redis: {id: k, merge: true}}, b: {redis: {prefix: a, id: j}}}": "same keys as the output a",
		"functions: {f: missing.js}":                                                  "missing.js",
		"query: >\n  SELECT a -- note\n  FROM i":                                      "write `query: |`",
		"query: x\nquery_file: q.sql":                                                 "cannot stand beside",
		"name: a\n---":                                                                "second YAML document",
		"name: caf\xe9":                                                               "not UTF-8",
	} {
		if got := refusal(t, jobWith(change)); !strings.Contains(got, want) {
			t.Errorf("%s\n got %s\nwant %s", change, got, want)
		}
	}
}

func TestEveryProblemIsListedOnceByLine(t *testing.T) {
	equal(t, refusal(t, jobWith("inputs:\n  a: {topik: t}\nmemroy: 1GB\nrepartition: many")),
		`job.yaml:2: inputs.a: unknown key "topik"; did you mean "topic"?
job.yaml:3: unknown key "memroy"; did you mean "memory"?
job.yaml:4: repartition: expected a whole number from 0 to 1024`)
}

func TestErrorsKeepSecrets(t *testing.T) {
	const sasl = "kafka: {brokers: a, sasl: {mechanism: plain, username: u, "
	for _, change := range []string{
		sasl + "password: *hunter2}}", sasl + "password: !hunter2 }}", sasl + "password:hunter2}}", sasl + "password: a,hunter2}}",
		sasl + "password: @hunter2}}", sasl + "password: {hunter2}}}", sasl + "password: '${hunter2'}}", sasl + "pasword: hunter2}}",
		"redis: redis://:hunter2%@host", "redis: redis://u:12/hunter2@host", "redis: http://u:hunter2@host",
		"kafka: {event_hubs: SharedAccessKey=hunter2}", "kafka: u:hunter2@host", "memory: hunter2", "start: hunter2",
		"inputs: {a: {topic: t, format: avro, schema_registry: 'https://u:hunter2@host'}}",
	} {
		if got := refusal(t, jobWith(change)); strings.Contains(got, "hunter2") {
			t.Errorf("%s\nleaks: %s", change, got)
		}
	}
}

func TestWarnings(t *testing.T) {
	for outputs, want := range map[string]int{
		"{a: {redis: {id: k}}, b: {redis: {prefix: 'a:hourly', id: k}}}":                  1,
		"{a: {redis: {id: k, changes: 'a:changes'}}}":                                     1,
		"{a: {redis: {id: [k, j], changes: 'a:changes'}}}":                                0,
		"{a: {redis: {id: k}}, ab: {redis: {id: k}}}":                                     0,
		"{a: {redis: {id: k, merge: true}}, b: {redis: {prefix: a, id: k, merge: true}}}": 0,
		"{a: {kafka: events}}": 1,
	} {
		if got := mustLoad(t, jobWith("outputs: "+outputs)).Warnings; len(got) != want {
			t.Errorf("%s: got %q", outputs, got)
		}
	}
}

func TestQueryErrorsPointIntoTheFile(t *testing.T) {
	for text, want := range map[string]string{
		"query: |\n    SELECT k\n      INTO out FROM nowhere":       ":3:21: ",
		"query: |\r\n\r\n  SELECT k INTO out\r\n  FROM nowhere\r\n": ":4:8: ",
		"query: SELECT k INTO out FROM nowhere":                     ":1:31: ",
		`query: "SELECT k INTO out FROM nowhere"`:                   ":1:32: ",
	} {
		job := mustLoad(t, jobWith(text))
		if _, err := plan.Build(job.Query, job.PlanOptions()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want %s, got %v", text, want, err)
		}
	}
}
