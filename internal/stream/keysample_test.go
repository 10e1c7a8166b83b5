package stream

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

func keyedTask(t *testing.T, query string, size int) *driver {
	options := plan.Options{Broker: true, Inputs: []plan.InputOptions{{Name: "a", PartitionKey: "k"}, {Name: "b", PartitionKey: "j"}}}
	d := newDriver(t, query, options, func(c *Config) { c.KeySample, c.Rules.LateArrival = size, value.Never })
	for input := range d.config.Plan.Inputs {
		d.engine.Open(record.InputPartition{Input: input}, false)
	}
	return d
}

// sample feeds an input one event for each key, given as JSON, and gives the new keys' texts by digest.
func (d *driver) sample(input int, keys ...string) map[string]string {
	var messages []record.Message
	for i, key := range keys {
		messages = append(messages, record.Message{Offset: int64(i), Stamp: at(0), Payload: fmt.Appendf(nil, `{"%c":%s,"ts":%q}`, "kj"[input], key, at(0))})
	}
	d.feed(record.InputPartition{Input: input}, messages...)
	sampled := map[string]string{}
	for _, key := range d.engine.TakeSampledKeys() {
		sampled[key.Digest] = key.Text
	}
	return sampled
}

func TestEveryStatefulOperatorSamplesTheKeysThatItTrusts(t *testing.T) {
	const some = "WITH s AS (SELECT k AS id FROM a TIMESTAMP BY ts WHERE k IS NULL OR CAST(k AS nvarchar(max)) <> 'heartbeat') "
	for _, query := range []string{
		some + "SELECT COUNT(*) FROM s GROUP BY id, Tumbling(second, 5)",
		some + "SELECT COUNT(*) FROM s GROUP BY id, Sliding(second, 5)",
		some + "SELECT COUNT(*) FROM s GROUP BY id, Session(second, 5, 50) OVER (PARTITION BY id)",
		some + "SELECT LAG(id) OVER (PARTITION BY id LIMIT DURATION(second, 5)) FROM s",
		some + "SELECT DISTINCT id FROM s",
		some + "SELECT s.id FROM s JOIN b TIMESTAMP BY ts ON s.id = b.j AND DATEDIFF(s, s, b) BETWEEN 0 AND 5",
		some + "SELECT n FROM s MATCH_RECOGNIZE (LIMIT DURATION(minute, 1) PARTITION BY id MEASURES Last(q.id) AS n " +
			"AFTER MATCH SKIP TO NEXT ROW PATTERN (p q) DEFINE q AS q.id = 2) AS m",
		"SELECT COUNT(*) FROM a TIMESTAMP BY ts OVER k WHERE CAST(k AS nvarchar(max)) <> 'heartbeat' GROUP BY k, Tumbling(second, 5)",
	} {
		d := keyedTask(t, query, 10)
		got := slices.Sorted(maps.Values(d.sample(0, `"pump"`, `7`, `"7"`, `null`, `""`, `"heartbeat"`, `"pump"`)))
		if !slices.Equal(got, []string{"7", "pump"}) || len(d.sample(0, `"pump"`)) > 0 {
			t.Errorf("%s\nsampled %q", query, got)
		}
	}
}

func TestKeysOfTwoInputsAreComparedOnlyIfTheyMeet(t *testing.T) {
	for query, meet := range map[string]bool{
		"SELECT a.k FROM a JOIN b ON a.k = b.j AND DATEDIFF(s, a, b) BETWEEN 0 AND 5":                                       true,
		"WITH u AS (SELECT k FROM a UNION SELECT j AS k FROM b) SELECT COUNT(*) FROM u GROUP BY k, Tumbling(s, 5)":          true,
		"SELECT COUNT(*) INTO x FROM a GROUP BY k, Tumbling(s, 5) SELECT COUNT(*) INTO y FROM b GROUP BY j, Tumbling(s, 5)": false,
	} {
		one, other := keyedTask(t, query, 10).sample(0, `"pump"`), keyedTask(t, query, 10).sample(1, `"pump"`)
		if len(one) != 1 || maps.Equal(one, other) != meet {
			t.Errorf("%s\nsampled %q and %q", query, one, other)
		}
	}
}

func TestTasksWithManyKeysSampleFewButTheSameOnes(t *testing.T) {
	const query, size = "SELECT COUNT(*) FROM a GROUP BY k, Tumbling(second, 5)", 64
	keys := make([]string, 6000)
	for i := range keys {
		keys[i] = fmt.Sprint(i)
	}
	d := keyedTask(t, query, size)
	one, other := d.sample(0, keys[:4000]...), keyedTask(t, query, size).sample(0, keys[2000:]...)
	shared := 0
	for digest := range one {
		if other[digest] != "" {
			shared++
		}
	}
	if len(one) > size || len(d.engine.keys.seen) > size || shared < size/8 {
		t.Errorf("samples of %d and %d keys share %d", len(one), len(other), shared)
	}
	d.now += KeySamplePeriod
	if again := d.sample(0, keys[:size]...); len(again) != size {
		t.Errorf("the next period took %d of %d keys", len(again), size)
	}
}
