package features

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
	"tidemark/internal/oracle"
	"tidemark/internal/value"
)

// tableScenario joins events to the compacted topic NAME-table, on a broker that compacts when it is told to.
type tableScenario struct {
	*scenario
	cluster *kfake.Cluster
	records []oracle.TableRecord
	want    testbed.Hashes
}

func newTableScenario(t *testing.T, settings, query string) *tableScenario {
	t.Parallel()
	testbed.Check(t, startSharedRedis())
	cluster, err := kfake.NewCluster(kfake.NumBrokers(2), kfake.GroupMinSessionTimeout(time.Second))
	testbed.Check(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	testbed.Check(t, err)
	t.Cleanup(client.Close)
	s := &tableScenario{cluster: cluster, want: testbed.Hashes{}}
	s.scenario = scenarioOn(t, &testbed.Kafka{Addr: cluster.ListenAddrs()[0], Client: client, Admin: kadm.NewClient(client)}, sharedRedis)
	s.must(s.Kafka.CreateTopic(t.Context(), s.named("NAME-events"), 2))
	s.must(s.Kafka.CreateTopic(t.Context(), s.named("NAME-table"), 2, "cleanup.policy=compact"))
	s.defineQuery(settings, query)
	return s
}

func (s *tableScenario) defineQuery(settings, query string) {
	s.define(settings + `
inputs:
  events: NAME-events
  devices: {reference: {topic: NAME-table, key: [id]}}
event_ordering: {out_of_order: 1h, late_arrival: none}
outputs: {output: {redis: {prefix: NAME, id: n}}}
query: |
  ` + query)
}

const enrich = "SELECT e.n, COALESCE(d.v, -1) AS v FROM events e TIMESTAMP BY ts LEFT JOIN devices d ON e.device = d.id"

var tableEpoch = time.Now().Add(-24 * time.Hour).Truncate(time.Second)

func second(n int) time.Time { return tableEpoch.Add(time.Duration(n) * time.Second) }

// change writes a row or, for a negative v, a tombstone.
func (s *tableScenario) change(device, v, at int) {
	record := &kgo.Record{Topic: s.named("NAME-table"), Partition: int32(device % 2), Key: []byte{0, byte(device)}, Timestamp: second(at)}
	if v >= 0 {
		record.Value = fmt.Appendf(nil, `{"id":%d,"v":%d}`, device, v)
	}
	s.must(s.Kafka.Produce(s.t.Context(), record))
	s.records = append(s.records, oracle.TableRecord{Key: strconv.Itoa(device), From: value.TimeOf(second(at)), V: int64(v), Deletes: v < 0})
}

// event expects the oracle's answer for the table as it has been written so far.
func (s *tableScenario) event(device, at int) (n string) {
	n, v := strconv.Itoa(len(s.want)), oracle.TableAt(s.records, strconv.Itoa(device), value.TimeOf(second(at)))
	if v == nil {
		v = -1
	}
	s.want[n] = fields{"n": n, "v": fmt.Sprint(v)}
	payload := fmt.Appendf(nil, `{"n":%s,"device":%d,"ts":%q}`, n, device, value.TimeOf(second(at)))
	s.must(s.Kafka.Produce(s.t.Context(), &kgo.Record{Topic: s.named("NAME-events"), Partition: int32(device % 2), Value: payload}))
	return n
}

// churn writes events just after the rows that they need, and others for earlier times.
func (s *tableScenario) churn(rng *rand.Rand, from, to, earliest int) {
	for at := from; at < to; at++ {
		device := rng.IntN(6)
		s.change(device, []int{at, at, at, -1}[rng.IntN(4)], at)
		s.event(device, at)
		s.event(rng.IntN(7), earliest+rng.IntN(at-earliest+1))
	}
}

func TestTableJoinIsExactThroughDeletesCompactionAndACrash(t *testing.T) {
	s, rng := newTableScenario(t, "checkpoint_interval: 1h", enrich), rand.New(rand.NewPCG(1, 2))
	s.churn(rng, 0, 10, 0)
	first := s.Start()
	s.awaitDocuments(s.want)
	s.churn(rng, 10, 50, 0)
	s.awaitDocuments(s.want)

	// Every version that was joined leaves the topic, so only the journal can bring these documents back.
	s.must(first.Close())
	s.deleteDocuments()
	for device := range 6 {
		s.change(device, 100+device, 100)
	}
	s.cluster.Compact()
	s.want[s.event(3, 60)]["v"] = "103" // the oldest that is left
	s.churn(rng, 101, 120, 100)
	s.Start()
	s.awaitDocuments(s.want)
}

func TestTableJoinInABoundedRunAndAfterAShuffle(t *testing.T) {
	for name, settings := range map[string]string{"bounded": "", "repartitioned": "repartition: 2"} {
		t.Run(name, func(t *testing.T) {
			s := newTableScenario(t, settings, `WITH once AS (SELECT n, MAX(device) AS device FROM events TIMESTAMP BY ts GROUP BY n, TumblingWindow(second, 1))
  SELECT e.n, COALESCE(d.v, -1) AS v FROM once e LEFT JOIN devices d ON e.device = d.id`)
			s.churn(rand.New(rand.NewPCG(3, 4)), 0, 30, 0)
			if settings == "" {
				s.runToEnd()
			} else {
				delete(s.want, s.event(0, 7200)) // these two close the windows
				delete(s.want, s.event(1, 7200))
				s.Start()
			}
			s.awaitDocuments(s.want)
		})
	}
}

func TestNewRevisionRebuildsItsWindowsWithTheTable(t *testing.T) {
	const query = `SELECT e.n, %s AS v FROM events e TIMESTAMP BY ts LEFT JOIN devices d ON e.device = d.id GROUP BY e.n, TumblingWindow(second, 1)`
	s := newTableScenario(t, "checkpoint_interval: 100ms", fmt.Sprintf(query, "COUNT(d.v)"))
	s.churn(rand.New(rand.NewPCG(5, 6)), 0, 20, 0)
	first := s.Start()
	testbed.Eventually(t, func() error {
		offsets, err := s.Kafka.Admin.FetchOffsets(t.Context(), s.Name)
		var read int64
		offsets.Each(func(offset kadm.OffsetResponse) { read += offset.At })
		return errors.Join(err, difference(read, int64(len(s.want))))
	})
	s.Stop(first)
	s.defineQuery("revision: 2", fmt.Sprintf(query, "MAX(COALESCE(d.v, -1))"))
	delete(s.want, s.event(0, 7200)) // these two close the windows
	delete(s.want, s.event(1, 7200))
	s.Start()
	s.awaitDocuments(s.want)
}

func TestQueryReadsAFileAsATable(t *testing.T) {
	s := newScenario(t)
	s.write("q.sql", "SELECT d.city FROM events e TIMESTAMP BY ts JOIN devices d ON e.id = d.id")
	s.write("events.jsonl", `{"id":7,"ts":"2026-01-02T00:00:00Z"}`+"\n"+`{"id":7,"ts":"2026-01-04T00:00:00Z"}`+"\n"+`{"id":7,"ts":"2026-01-06T00:00:00Z"}`)
	s.write("devices.csv", "id,city,since,_op\n7,Oslo,2026-01-01,\n7,Lima,2026-01-03,\n7,,2026-01-05,delete\n")
	query := s.succeed(nil, "query", s.path("q.sql"), "--input", "events="+s.path("events.jsonl"), "--reference", "devices="+s.path("devices.csv"),
		"--key", "devices=id", "--time", "Devices=since")
	equal(t, query.Stdout(), `{"city":"Oslo"}`+"\n"+`{"city":"Lima"}`+"\n")
}

func TestMissingTableTopicStopsTheJob(t *testing.T) {
	s := newScenario(t)
	s.define(`inputs: {events: NAME-in, devices: {reference: {topic: NAME-none, key: id}}}
outputs: {output: stdout}
query: SELECT d.v FROM events e JOIN devices d ON e.device = d.id`)
	s.Refusal(s.Start(), "reference data devices", s.named("NAME-none"))
}

func TestTombstonesAsRowsDeleteDocuments(t *testing.T) {
	s := newScenario(t)
	s.define(`inputs: {devices: {topic: NAME-in, tombstones: rows}}
event_ordering: {out_of_order: 0s, late_arrival: none, action: drop}
outputs: {output: {redis: {prefix: NAME, id: id, delete_when: op = 'delete'}}}
query: |
  SELECT COALESCE(id, GetMetadataPropertyValue(devices, '[Kafka].[PartitionKey]')) AS id, _op AS op FROM devices TIMESTAMP BY ts`)
	send := func(key, id string, at int) {
		record := &kgo.Record{Topic: s.named("NAME-in"), Key: []byte(key)}
		if id != "" {
			record.Value = fmt.Appendf(nil, `{"id":%q,"ts":%q}`, id, value.TimeOf(second(at)))
		}
		s.Produce(record)
	}
	for at, id := range []string{"a", "b", "c", "d", "e"} {
		send(id, id, at)
	}
	send("a", "", 0)
	send(`{"id":"b"}`, "", 0)
	send(`{"schema":{"type":"struct"},"payload":{"id":"c"}}`, "", 0)
	send("e", "", 0)
	send("a", "a", 5)
	s.runToEnd()
	equal(t, s.documents(), testbed.Hashes{"a": {"id": "a"}, "d": {"id": "d"}})
	s.expectLetters()
}

func TestTableCannotBeJoinedToRowsThatChange(t *testing.T) {
	s := newTableScenario(t, "", `WITH totals AS (SELECT device, COUNT(*) AS events FROM events GROUP BY device)
  SELECT t.device AS n, t.events, d.v FROM totals t JOIN devices d ON t.device = d.id`)
	s.Refusal(s.Start(), "join the table to the events before that step")
}
