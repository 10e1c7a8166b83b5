package features

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

// ownTopics matches the scenario's topics NAME-ev-X, and also its output and its internal topic.
const ownTopics = `topic_pattern: ".*NAME[.-](ev-.*|out|shuffle)"`

var topicShapes = map[string]struct{ top, input string }{
	"whole": {}, "repartitioned": {top: "repartition: 2"}, "keyed": {input: ", partition_key: device"},
}

// topicsScenario has topics of two partitions. Each round gives each partition one event, which closes the minute before.
type topicsScenario struct {
	*scenario
	want testbed.Hashes
}

func newTopicsScenario(t *testing.T, topics ...string) *topicsScenario {
	s := &topicsScenario{newScenario(t), testbed.Hashes{}}
	s.createTopic("NAME-out")
	for _, topic := range topics {
		s.create(topic, 2)
	}
	return s
}

func (s *topicsScenario) topic(letter string) string { return s.named("NAME-ev-" + letter) }

func (s *topicsScenario) create(letter string, partitions int) {
	s.must(s.Kafka.CreateTopic(s.t.Context(), s.topic(letter), partitions))
}

func (s *topicsScenario) defineCount(top, input string) {
	s.define(fmt.Sprintf(`%s
checkpoint_interval: 500ms
inputs: {events: {%s}}
event_ordering: {out_of_order: 0s, late_arrival: none}
outputs: {output: {redis: {prefix: NAME, id: [device, m]}}, feed: {kafka: NAME-out}}
query: |
  WITH counts AS (
    SELECT device, MAX(m) AS m, COUNT(*) AS n, MAX(CAST(GetMetadataPropertyValue(events, '[Kafka].[Topic]') AS nvarchar(max))) AS topic
    FROM events TIMESTAMP BY ts GROUP BY device, TumblingWindow(minute, 1))
  SELECT * INTO output FROM counts
  SELECT * INTO feed FROM counts`, top, input))
}

func (s *topicsScenario) round(minute int, letters ...string) {
	at := tableEpoch.Truncate(time.Hour).Add(time.Duration(minute)*time.Minute + 30*time.Second).UTC().Format(time.RFC3339)
	for _, letter := range letters {
		for partition := range int32(2) {
			payload := fmt.Appendf(nil, `{"device":"d%d","m":%d,"ts":%q}`, partition, minute, at)
			s.Produce(&kgo.Record{Topic: s.topic(letter), Partition: partition, Value: payload})
		}
	}
}

// expect waits for a minute's results, which come from those topics.
func (s *topicsScenario) expect(minute int, letters ...string) {
	s.t.Helper()
	for _, device := range []string{"d0", "d1"} {
		s.want[fmt.Sprint(device, ":", minute)] = fields{
			"device": device, "m": strconv.Itoa(minute), "n": strconv.Itoa(len(letters)), "topic": s.topic(slices.Max(letters)),
		}
	}
	s.awaitDocuments(s.want)
}

// expectFeed expects each result once in the output topic, which must not have been read as an input.
func (s *topicsScenario) expectFeed() {
	s.t.Helper()
	rows := map[string]bool{}
	for _, record := range s.consume(s.Kafka.Addr, "NAME-out", len(s.want)) {
		rows[string(record.Value)] = true
	}
	equal(s.t, len(rows), len(s.want))
	s.expectLetters()
}

func TestPatternFollowsNewTopicsThroughACrashAndASavepoint(t *testing.T) {
	for name, shape := range topicShapes {
		t.Run(name, func(t *testing.T) {
			s := newTopicsScenario(t, "b", "c")
			s.defineCount(shape.top, ownTopics+shape.input)
			s.round(0, "b", "c")
			s.round(1, "b", "c")
			first := s.Start()
			s.expect(0, "b", "c")

			// The old topics pass the minute before the new one has an event, so its result must wait.
			s.create("a", 2)
			s.round(2, "b", "c")
			s.Logged(first, "a new topic matches")
			s.round(1, "a")
			s.round(2, "a")
			s.expect(1, "a", "b", "c")
			testbed.Eventually(t, func() error {
				if status, _ := s.Command("status"); !strings.Contains(status, "events/"+s.topic("a")) {
					return fmt.Errorf("the status does not name the new topic:\n%s", status)
				}
				return nil
			})

			s.must(first.Close())
			s.create("d", 2)
			s.round(2, "d")
			s.round(3, "a", "b", "c", "d")
			second := s.Start()
			s.expect(2, "a", "b", "c", "d")
			s.Stop(second)

			s.succeed(nil, "savepoint", "save", s.File, s.path("saved"))
			s.succeed(nil, "savepoint", "load", s.File, s.path("saved"), "--replace")
			s.round(4, "a", "b", "c", "d")
			third := s.Start()
			s.expect(3, "a", "b", "c", "d")
			s.expectFeed()

			_, err := s.Kafka.Admin.DeleteTopic(t.Context(), s.topic("c"))
			s.must(err)
			s.Refusal(third, s.topic("c"), "was deleted", "processor reset")
			s.Refusal(s.Start(), s.topic("c"), "was deleted", "processor reset")
		})
	}
}

func TestRevisionsChangeAnInputsTopics(t *testing.T) {
	for name, shape := range topicShapes {
		t.Run(name, func(t *testing.T) {
			s := newTopicsScenario(t, "a", "b", "c")
			s.round(0, "a", "b", "c")
			var running *testbed.Process
			for i, edit := range []struct{ topics, letters string }{
				{"topic: NAME-ev-a", "a"}, {"topic: [NAME-ev-b, NAME-ev-a]", "ab"}, {`topic_pattern: "NAME-ev-[bc]"`, "bc"}, {"topic: NAME-ev-c", "c"},
			} {
				if running != nil {
					s.defineCount(fmt.Sprintf("revision: %d\n%s", i, shape.top), edit.topics+shape.input)
					s.Refusal(s.Start(), "topics   of input events, from", fmt.Sprintf("revision: %d", i+1))
				}
				s.defineCount(fmt.Sprintf("revision: %d\n%s", i+1, shape.top), edit.topics+shape.input)
				next := s.Start()
				if running != nil {
					s.Logged(next, "this revision has taken over")
					s.Stop(running)
				}
				running = next
				s.round(i+1, "a", "b", "c")
				s.expect(i, strings.Split(edit.letters, "")...)
			}
			s.expectFeed()
		})
	}
}

func TestAddingATopicToAListRepeatsNoRowOfTheOthers(t *testing.T) {
	s := newTopicsScenario(t, "a", "b", "c")
	define := func(revision int, topics string) {
		s.define(fmt.Sprintf(`revision: %d
inputs: {events: {topic: %q}}
event_ordering: {out_of_order: 0s, late_arrival: none}
outputs: {output: {redis: {type: stream, prefix: NAME-feed}}}
query: |
  SELECT m, device, GetMetadataPropertyValue(events, '[Kafka].[Topic]') AS topic, GetMetadataPropertyValue(events, 'EventId') AS id
  FROM events TIMESTAMP BY ts`, revision, topics))
	}
	await := func(want map[string]int) {
		t.Helper()
		testbed.Eventually(t, func() error {
			got, ids := map[string]int{}, map[string]bool{}
			rows := s.stream("NAME-feed")
			for _, row := range rows {
				got[strings.TrimPrefix(row["topic"], s.topic(""))+row["m"]]++
				ids[row["id"]] = true
			}
			equal(t, len(ids), len(rows))
			maps.DeleteFunc(got, func(key string, _ int) bool { return want[key] == 0 })
			return difference(got, want)
		})
	}
	define(1, "NAME-ev-a, NAME-ev-b")
	s.round(0, "a", "b")
	s.round(1, "a", "b")
	s.round(2, "a")
	first := s.Start()
	await(map[string]int{"a0": 2, "b0": 2})
	s.Stop(first)

	define(2, "NAME-ev-a, NAME-ev-b, NAME-ev-c")
	s.round(2, "b", "c")
	s.Logged(s.Start(), "this revision has taken over")
	s.round(3, "a", "b", "c")
	await(map[string]int{"a0": 2, "b0": 2, "a1": 2, "b1": 2, "a2": 2, "b2": 2, "c2": 2})
}

func TestBoundedRunsAndPreviewReadEveryTopic(t *testing.T) {
	s := newTopicsScenario(t, "a", "b")
	s.defineCount("", ownTopics)
	s.round(0, "a", "b")
	s.sendTo("NAME-ev-b", "not JSON")
	contains(t, s.succeed(nil, "preview", s.File).Stdout(), s.topic("b"))
	s.runToEnd()
	s.expect(0, "a", "b")
	equal(t, s.stream("tidemark:NAME:dead-letters")[0]["topic"], s.topic("b"))
}

func TestTriggeredRunsReadEveryTopic(t *testing.T) {
	s := newTopicsScenario(t, "a", "b")
	start := tableEpoch.Truncate(time.Hour).UTC()
	s.defineCount(fmt.Sprintf("triggers: {once: {type: tumbling, every: 1m, start: %q, end: %q}}",
		start.Format(time.RFC3339), start.Add(time.Minute).Format(time.RFC3339)), ownTopics)
	s.round(0, "a", "b")
	s.round(1, "a", "b")
	s.Start()
	s.expect(0, "a", "b")
}

func TestTopicsThatCannotWorkAreRefused(t *testing.T) {
	s := newTopicsScenario(t, "a")
	s.create("b", 3)
	s.defineCount("", "topic_pattern: NAME-ev-*")
	s.Refusal(s.Start(), "no topic that matches", "regular expression")
	s.defineCount("", "topic: [NAME-ev-a, NAME-ev-z]")
	s.Refusal(s.Start(), fmt.Sprintf("has no topic %q", s.topic("z")))
	s.defineCount("", ownTopics+", partition_key: device")
	s.Refusal(s.Start(), "has 2 partitions", "has 3", "equal keys do not meet")
	s.define(`repartition: 2
inputs: {one: NAME-ev-a, all: {topic_pattern: NAME-ev-.*}}
outputs: {output: {redis: {prefix: NAME, id: device}}}
query: |
  WITH both AS (SELECT device FROM one UNION SELECT device FROM [all])
  SELECT device, COUNT(*) AS n FROM both GROUP BY device, TumblingWindow(minute, 1)`)
	s.Refusal(s.Start(), s.topic("a"), "through two inputs")
}
