package job

import (
	"strings"
	"testing"
)

func TestKafkaOutputThroughARegistry(t *testing.T) {
	j := mustLoad(t, jobWith("outputs: {out: {kafka: {topic: t, format: avro, headers: [a, b], timestamp: row, "+
		"schema_registry: {url: 'https://hidden.example', username: hidden, password: hidden}}}}"))
	output, stored := j.Outputs["out"].Kafka, j.Definition()
	if output.Subject.Name != "t-value" || !output.RowTime || len(output.Headers) != 2 || output.Subject.Registry.Username != "hidden" {
		t.Errorf("read as %+v, %+v", output, output.Subject)
	}
	earlier, err := j.Under(stored)
	if err != nil || strings.Contains(string(stored), "hidden") {
		t.Fatalf("%v: %s", err, stored)
	}
	equal(t, earlier.Outputs["out"].Kafka, output)

	plain := mustLoad(t, jobWith("outputs: {out: {kafka: t}}"))
	if want := `{"Topic":"t","Key":"","Kafka":null,"AtLeastOnce":false}`; !strings.Contains(string(plain.Definition()), want) {
		t.Errorf("a JSON output is stored as %s", plain.Definition())
	}
	if _, err := plain.Under(stored); err == nil {
		t.Error("a definition ran without its registry")
	}
	for settings, want := range map[string]string{
		"format: avro": "needs schema_registry", "schema_file: a.avsc": "needs format", "headers: tidemark-id": "cannot come from a column",
	} {
		if got := refusal(t, jobWith("outputs: {out: {kafka: {topic: t, "+settings+"}}}")); !strings.Contains(got, want) {
			t.Errorf("%s: %s", settings, got)
		}
	}
}
