package features

import (
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

func TestKeyOnTwoPartitionsStopsAnyOperatorAndOutput(t *testing.T) {
	for name, query := range map[string]string{
		"session": "SELECT id, COUNT(*) AS n FROM e GROUP BY id, Session(minute, 5, 50) OVER (PARTITION BY id)",
		"lag":     "SELECT id, LAG(n) OVER (PARTITION BY id LIMIT DURATION(hour, 1)) AS n FROM e",
		"join":    "SELECT a.id FROM e a JOIN e b ON a.id = b.id AND a.n < b.n AND DATEDIFF(minute, a, b) BETWEEN 0 AND 5",
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.define("checkpoint_interval: 1s\ninputs: {e: {topic: NAME, partition_key: id}}\noutputs: {output: {redis: {prefix: NAME-rows, type: stream}}}\nquery: " + query)
			var records []*kgo.Record
			for n := range 2000 {
				records = append(records, s.Record(n%4, fmt.Sprintf(`{"id":"pump-%d","n":1}`, n)), s.Record(n%3, `{"n":1}`))
			}
			s.Produce(records[:400]...)
			first := s.Start()
			testbed.Eventually(t, func() error {
				offsets, err := s.Kafka.Admin.FetchOffsets(t.Context(), s.Name)
				read := int64(0)
				offsets.Each(func(offset kadm.OffsetResponse) { read += offset.At })
				return errors.Join(err, difference(read, 400))
			})
			s.Stop(first)

			// Only Redis now knows where the key was, as when its partition is another instance's.
			s.Produce(append(records[400:], s.Record(3, `{"id":"pump-17","n":2}`))...)
			s.Refusal(s.Start(), "partition_key", "pump-17", "partitions 1 and 3")
		})
	}
}

func TestLateEventDoesNotReplaceANewerValue(t *testing.T) {
	s := newScenario(t)
	s.define(`inputs: {e: NAME-in}
event_ordering: {out_of_order: 5s, late_arrival: 1m}
outputs: {output: {redis: {prefix: NAME, id: id}}}
query: SELECT id, n FROM e TIMESTAMP BY DATEADD(minute, -age, EventEnqueuedUtcTime)`)
	s.send(`{"id":"a","n":70,"age":0}`, `{"id":"a","n":11,"age":60}`, `{"id":"b","n":1,"age":60}`, `{"id":"b","n":2,"age":30}`, `{"id":"b","n":3,"age":45}`)
	s.runToEnd()
	equal(t, s.documents(), testbed.Hashes{"a": {"id": "a", "n": "70"}, "b": {"id": "b", "n": "2"}})
}
