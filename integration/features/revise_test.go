package features

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

var revisedDay = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

type click struct {
	user   string
	minute int // of revisedDay
}

func (c click) payload() string {
	return fmt.Sprintf(`{"user":%q,"ts":%q}`, c.user, revisedDay.Add(time.Duration(c.minute)*time.Minute).Format(time.RFC3339))
}

func revisedID(kind, user string, minute int) string {
	return fmt.Sprintf("%s:%s:%s", kind, user, revisedDay.Add(time.Duration(minute)*time.Minute).Format("2006-01-02T15:04:05.0000000Z"))
}

// batchAnswer counts each user's clicks by the hour, and by sessions with a timeout of ten minutes.
func batchAnswer(clicks []click) map[string]int {
	counts, minutes := map[string]int{}, map[string][]int{}
	for _, c := range clicks {
		counts[revisedID("hours", c.user, (c.minute+59)/60*60)]++
		minutes[c.user] = append(minutes[c.user], c.minute)
	}
	for user, own := range minutes {
		slices.Sort(own)
		for i, start := 0, 0; i < len(own); i++ {
			if i+1 == len(own) || own[i+1]-own[i] > 10 {
				counts[revisedID("visits", user, own[i]+10)], start = i+1-start, i+1
			}
		}
	}
	return counts
}

func (s *scenario) awaitCounts(want map[string]int) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		got := map[string]int{}
		for id, columns := range s.documents() {
			got[id], _ = strconv.Atoi(columns["n"])
		}
		return difference(got, want)
	})
}

func TestLateEventsReviseThroughKillsAndAnOutage(t *testing.T) {
	for name, shape := range map[string]string{"whole": "", "repartitioned": "repartition: 2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
			s := scenarioOn(t, testbed.SharedKafka(t), redis)
			definition := shape + `
checkpoint_interval: 300ms
inputs: {clicks: NAME-in}
event_ordering: {action: revise, revise_within: 24h, out_of_order: 0s, late_arrival: none}
outputs:
  hours: {redis: {prefix: "NAME:hours", id: [user, t], changes: {stream: NAME-changes, values: true}}}
  visits: {redis: {prefix: "NAME:visits", id: [user, t]}}
query: |
  WITH known AS (SELECT [user] FROM clicks TIMESTAMP BY ts WHERE [user] <> '')
  SELECT [user], System.Timestamp() AS t, COUNT(*) AS n INTO hours FROM known GROUP BY [user], TumblingWindow(hour, 1)
  SELECT [user], System.Timestamp() AS t, COUNT(*) AS n INTO visits FROM known GROUP BY [user], SessionWindow(minute, 10, 1440) OVER (PARTITION BY [user])`
			s.define(definition)
			rng := rand.New(rand.NewPCG(1, 2))
			var clicks []click
			sendLate := func() {
				var records []*kgo.Record
				for range 40 {
					c := click{fmt.Sprint("u", rng.IntN(4)), 1 + rng.IntN(8*60)}
					clicks, records = append(clicks, c), append(records, &kgo.Record{Topic: s.Name + "-in", Value: []byte(c.payload())})
				}
				s.Produce(records...)
			}
			// The watermark stops at noon, so every event after these is hours late.
			sendLate()
			s.send(click{"", 12 * 60}.payload())
			for range 2 {
				instance := s.Start()
				s.awaitCounts(batchAnswer(clicks))
				sendLate()
				s.must(instance.Close())
			}
			s.Start()
			s.awaitCounts(batchAnswer(clicks))
			redis.Proxy.Cut()
			sendLate()
			s.must(redis.Proxy.Heal())
			s.send(click{"u0", -13 * 60}.payload())
			sendLate()
			s.awaitCounts(batchAnswer(clicks))
			testbed.Eventually(t, func() error { return difference(len(s.stream("tidemark:NAME:dead-letters")), 1) })
			s.expectLetters("revise_within")

			// The windows that a new revision keeps go on correcting what the old one wrote.
			s.define("revision: 2\n" + strings.Replace(definition, "outputs:\n", "outputs:\n  days: {redis: {prefix: \"NAME-days\", id: [user, t]}}\n", 1) +
				"\n  SELECT [user], System.Timestamp() AS t, COUNT(*) AS n INTO days FROM known GROUP BY [user], TumblingWindow(day, 1)")
			s.Logged(s.Start(), "task restored")
			sendLate()
			s.awaitCounts(batchAnswer(clicks))
			s.expectCountsOnlyRise("NAME-changes")
		})
	}
}

// expectCountsOnlyRise reads a change stream, which shows every version that a reader could have seen.
func (s *scenario) expectCountsOnlyRise(stream string) {
	counts, entries := map[string]int{}, s.stream(stream)
	for _, entry := range entries {
		var row struct{ N int }
		s.must(json.Unmarshal([]byte(entry["value"]), &row))
		if row.N <= counts[entry["key"]] {
			s.t.Errorf("%s went from %d to %d", entry["key"], counts[entry["key"]], row.N)
		}
		counts[entry["key"]] = row.N
	}
	if len(entries) <= len(counts) {
		s.t.Error("no result was corrected")
	}
}

func TestLateEventJoinsTheReferenceDataOfItsOwnTime(t *testing.T) {
	s := newScenario(t)
	s.define(`inputs:
  events: NAME-in
  prices: {reference: "prices/{date}.json", refresh: 1s}
event_ordering: {action: revise, revise_within: 7d, late_arrival: none}
outputs: {output: {redis: {prefix: NAME, id: id}}}
query: |
  SELECT e.id, p.price AS n FROM events e TIMESTAMP BY ts JOIN prices p ON e.item = p.item`)
	s.write("prices/2026-01-01.json", `[{"item":"tea","price":1}]`)
	s.write("prices/2026-01-04.json", `[{"item":"tea","price":2}]`)
	s.Start()
	s.awaitPrice("a", 6, "2")
	s.awaitPrice("b", 7, "2")
	s.send(order("late", 2))
	s.awaitCounts(map[string]int{"a": 2, "b": 2, "late": 1})
}

func TestCorrectionsToATopicAreKeyedRecordsAndTombstones(t *testing.T) {
	s := newScenario(t)
	s.createTopic("NAME-out")
	s.define(`inputs: {clicks: NAME-in}
event_ordering: {action: revise, out_of_order: 0s, late_arrival: none}
outputs: {output: {kafka: {topic: NAME-out, key: [user, t]}}}
query: |
  SELECT [user], System.Timestamp() AS t, COUNT(*) AS n FROM clicks TIMESTAMP BY ts WHERE [user] <> ''
  GROUP BY [user], SessionWindow(minute, 10, 1440) OVER (PARTITION BY [user])`)
	for _, c := range []click{{"u", 1}, {"u", 15}, {"", 60}, {"u", 8}, {"", 61}} {
		s.send(c.payload())
	}
	s.Start()
	var got []string
	for _, record := range s.consume(s.Kafka.Addr, "NAME-out", 4) {
		var row struct{ N int }
		if record.Value != nil {
			s.must(json.Unmarshal(record.Value, &row))
		}
		got = append(got, fmt.Sprintf("%s=%d", record.Key[len("u:2026-03-02T"):][:5], row.N))
	}
	equal(t, got, []string{"00:11=1", "00:25=1", "00:11=0", "00:25=3"})
}
