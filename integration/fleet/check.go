package fleet

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

const stampLayout = "2006-01-02T15:04:05.0000000Z"

// Expected is the hashes that the events so far must give.
func (j *Job) Expected() testbed.Hashes {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	hashes := testbed.Hashes{}
	for key, total := range j.totals {
		end, mean := key.end.Format(stampLayout), strconv.FormatFloat(total.sum/float64(total.n), 'f', -1, 64)
		if !strings.Contains(mean, ".") {
			mean += ".0"
		}
		hashes[j.Name+":"+key.device+":"+end] = map[string]string{"deviceId": key.device, "windowEnd": end, "n": strconv.Itoa(total.n), "mean": mean}
	}
	return hashes
}

// Check waits until the results are exactly those of the events so far.
func (j *Job) Check() { j.t.Helper(); j.CheckAgainst(j.Expected()) }

// Finish closes every window, and checks.
func (j *Job) Finish() {
	j.t.Helper()
	j.Produce(j.Closing()...)
	j.Check()
}

// CheckAgainst waits until the results are exactly these.
func (j *Job) CheckAgainst(want testbed.Hashes) {
	j.t.Helper()
	if len(want) == 0 {
		j.t.Fatal("nothing is expected")
	}
	testbed.Eventually(j.t, func() error {
		time.Sleep(200 * time.Millisecond)
		got, err := testbed.ReadHashes(j.t.Context(), j.Redis, j.Name+":")
		if err != nil {
			return err
		}
		return differ("hashes", want, got.Columns())
	})
	if j.Settings.Appends {
		testbed.Eventually(j.t, func() error { return j.checkAppended("the stream", want, j.streamRows) })
		testbed.Eventually(j.t, func() error { return j.checkAppended("the topic", want, j.topicRows) })
	}
}

func differ(what string, want, got testbed.Hashes) error {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if !maps.Equal(want[key], got[key]) {
			return fmt.Errorf("%s: want %d, got %d; %s is %v, not %v", what, len(want), len(got), key, got[key], want[key])
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("%s: want %d, got %d", what, len(want), len(got))
	}
	return nil
}

func (j *Job) checkAppended(what string, want testbed.Hashes, read func() ([]map[string]string, error)) error {
	rows, err := read()
	if err != nil {
		return err
	}
	got := testbed.Hashes{}
	for _, row := range rows {
		key := j.Name + ":" + row["deviceId"] + ":" + row["windowEnd"]
		if got[key] != nil {
			j.t.Fatalf("%s holds %s twice", what, key)
		}
		got[key] = row
	}
	return differ(what, want, got)
}

func (j *Job) streamRows() ([]map[string]string, error) { return j.Stream(j.Name + "-feed") }

// Stream reads the fields of each entry of a Redis stream.
func (j *Job) Stream(key string) (rows []map[string]string, err error) {
	entries, err := j.Redis.XRange(j.t.Context(), key, "-", "+").Result()
	for _, entry := range entries {
		rows = append(rows, asText(entry.Values))
	}
	return rows, err
}

func asText(fields map[string]any) map[string]string {
	row := map[string]string{}
	for name, field := range fields {
		row[name] = fmt.Sprint(field)
	}
	return row
}

// topicRows reads the output topic, as a read-committed client, until it goes quiet.
func (j *Job) topicRows() (rows []map[string]string, err error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(j.Kafka.Addr), kgo.ConsumeTopics(j.Name+"-out"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for {
		ctx, cancel := context.WithTimeout(j.t.Context(), time.Second)
		records := client.PollFetches(ctx).Records()
		if cancel(); len(records) == 0 {
			return rows, nil
		}
		for _, record := range records {
			var fields map[string]any
			decoder := json.NewDecoder(strings.NewReader(string(record.Value)))
			decoder.UseNumber()
			if err := decoder.Decode(&fields); err != nil {
				return nil, err
			}
			rows = append(rows, asText(fields))
		}
	}
}

// Progress waits until a window that is still open now has been written for every device, so every task is at work.
func (j *Job) Progress() {
	j.t.Helper()
	j.mutex.Lock()
	end := j.clock.Truncate(window).Add(2 * window).Format(stampLayout)
	j.mutex.Unlock()
	testbed.Eventually(j.t, func() error {
		for device := range devices {
			key := fmt.Sprintf("%s:truck-%d:%s", j.Name, device, end)
			if err := j.Redis.HGet(j.t.Context(), key, "n").Err(); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
		return nil
	})
}
