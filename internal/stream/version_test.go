package stream

import (
	"fmt"
	"slices"
	"testing"

	"tidemark/internal/oracle"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// delayed is an event that arrives at another time than its own.
func delayed(offset int64, own, arrival int) record.Message {
	message := event(offset, own)
	message.Stamp = at(arrival)
	return message
}

// ranks gives each row's timestamp and the time that it ranks by, in seconds.
func (d *driver) ranks(output string) (ranks []string) {
	d.flush()
	for _, r := range d.results[output] {
		ranks = append(ranks, fmt.Sprintf("%d by %d", (r.order.Time-oracle.Origin)/value.Second, (r.version.AsOf-oracle.Origin)/value.Second))
	}
	return ranks
}

func TestRowOfOneEventRanksByItsOwnTime(t *testing.T) {
	const from = " INTO o FROM a TIMESTAMP BY ts "
	own := []string{"100 by 100", "100 by 98", "105 by 10"}
	for query, want := range map[string][]string{
		"SELECT id" + from: own,
		"SELECT LAG(id) OVER (LIMIT DURATION(hour, 1)) AS l" + from:                                                own,
		"SELECT a.id" + from + "OUTER APPLY GetArrayElements(a.none) AS e":                                         own,
		"SELECT COUNT(*) AS n" + from + "GROUP BY System.Timestamp()":                                              {"100 by 100", "105 by 105"},
		"SELECT a.id" + from + "JOIN a b TIMESTAMP BY ts ON a.id = b.id AND DATEDIFF(s, a, b) BETWEEN 0 AND 9":     own,
		"SELECT a.id" + from + "JOIN a b TIMESTAMP BY ts ON a.id = b.id - 1 AND DATEDIFF(s, a, b) BETWEEN 0 AND 9": {"100 by 100", "105 by 98"},
		"SELECT n" + from + "MATCH_RECOGNIZE (LIMIT DURATION(minute, 1) MEASURES Last(q.id) AS n AFTER MATCH SKIP TO NEXT ROW " +
			"PATTERN (p q) DEFINE q AS q.id = 2) AS m": {"105 by 105"},
	} {
		d := start(t, query, Rules{LateArrival: 5 * value.Second}, first, second)
		d.feed(first, delayed(0, 100, 100), delayed(1, 98, 101), delayed(2, 10, 110))
		d.restart() // while the second partition holds the rows back
		d.engine.Quiet(first, at(200))
		d.engine.Quiet(second, at(200))
		d.engine.Advance()
		if got := d.ranks("o"); !slices.Equal(got, want) {
			t.Errorf("%s\ngave %q, want %q", query, got, want)
		}
	}
}

func TestOwnTimeCrossesTheShuffle(t *testing.T) {
	var fragments []record.Message
	side := func(role Role) *driver {
		options := plan.Options{Broker: true, Repartition: 2, Inputs: []plan.InputOptions{{Name: "a"}}}
		return newDriver(t, "SELECT LAG(id) OVER (PARTITION BY k LIMIT DURATION(hour, 1)) AS l INTO o FROM a TIMESTAMP BY ts", options, func(c *Config) {
			c.Role, c.Rules.LateArrival = role, value.Never
			c.Link.Send = func(_ int, fragment []byte) { fragments = append(fragments, record.Message{Payload: fragment}) }
		})
	}
	sender, receiver := side(Sender), side(Receiver)
	sender.config.Plan.Receivers = 1
	sender.engine = New(sender.config)
	sender.engine.Open(first, false)
	sender.feed(first, event(0, 9000), delayed(1, 10, 9001), event(2, 9002))
	sender.engine.Post(3)
	if err := receiver.engine.Receive(fragments); err != nil {
		t.Fatal(err)
	}
	receiver.engine.Advance()
	if got, want := receiver.ranks("o"), []string{"9000 by 9000", "9000 by 10"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDeduplicationForEverDoesNotMarkEveryRowOfATrimmedLog(t *testing.T) {
	options := plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a", DeduplicateBy: []string{"id"}, DeduplicateWithin: value.Never}}}
	d := newDriver(t, counting, options, func(*Config) {})
	d.engine.Open(first, true)
	d.feed(first, event(50, 4), event(51, 15), event(52, 25))
	d.expect("counts", "10:1 as of 10", "20:1")
}

func TestOnlyRowsThatReachPastATrimmedLogCarryTheMark(t *testing.T) {
	d := start(t, counting+" SELECT COUNT(*) AS n INTO long FROM a GROUP BY Hopping(second, 30, 10) SELECT id INTO ids FROM a", Rules{LateArrival: value.Never})
	d.engine.Open(first, true)
	d.feed(first, event(50, 4), event(51, 15), event(52, 25))
	d.restart()
	d.finish()
	for output, want := range map[string][]string{
		"counts": {"true", "null", "null"}, "long": {"true", "true", "true", "null", "null"}, "ids": {"null", "null", "null"},
	} {
		var got []string
		for _, r := range d.results[output] {
			got = append(got, value.Record(r.fields).At("_incomplete").String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("_incomplete in %s is %s, want %s", output, got, want)
		}
	}
}
