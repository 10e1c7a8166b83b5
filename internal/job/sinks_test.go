package job

import (
	"strings"
	"testing"
)

// A change here would make every stored definition differ from its job file's.
func TestOutputsAreStoredInAFixedShape(t *testing.T) {
	job := mustLoad(t, jobWith("outputs: {a: {redis: {id: k}, on_error: drop}, b: {kafka: {topic: t, brokers: 'far:9092'}}, out: stdout}"))
	stored := string(job.Definition())
	for _, want := range []string{
		`"a":{"Redis":{"Type":"hash","Prefix":"a","ID":["k"],"TTL":0,"Merge":false,"DeleteWhen":"","Changes":null,"Member":null,"Score":"","MaxLen":0},` +
			`"Kafka":null,"Stdout":false,"DropOnError":false,"Provisional":0}`,
		`"b":{"Redis":null,"Kafka":{"Topic":"t","Key":"","Kafka":{"Brokers":null,`,
		`"out":{"Redis":null,"Kafka":null,"Stdout":true,"DropOnError":false,"Provisional":0}`,
	} {
		if !strings.Contains(stored, want) {
			t.Errorf("%s\nlacks %s", stored, want)
		}
	}
	equal(t, job.Outputs["b"].Destination(), "topic t at far:9092")
}
