package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

const (
	devices = 40
	window  = 10 * time.Second
	// Events are spacing apart in event time and up to disorder behind, which is within the job's tolerance.
	spacing  = 10 * time.Millisecond
	disorder = 4 * time.Second
)

// telemetry is the events made so far, and their totals.
type telemetry struct {
	mutex      sync.Mutex
	rng        *rand.Rand
	partitions int
	clock      time.Time
	made       int
	totals     map[groupKey]*total
}

type groupKey struct {
	device string
	end    time.Time
}

type total struct {
	n   int
	sum float64
}

func newTelemetry() telemetry {
	return telemetry{
		rng: rand.New(rand.NewPCG(1, 2)), partitions: 4, totals: map[groupKey]*total{},
		clock: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
	}
}

// BeginAt sets the event time of the next events.
func (j *Job) BeginAt(t time.Time) { j.clock = t.UTC().Truncate(time.Millisecond) }

// Next makes n events and counts them as produced.
func (j *Job) Next(n int) []*kgo.Record {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	records := make([]*kgo.Record, n)
	for i := range records {
		j.clock, j.made = j.clock.Add(spacing), j.made+1
		number, at := j.rng.IntN(devices), j.clock.Add(-time.Duration(j.rng.Int64N(int64(disorder/spacing)))*spacing)
		// Quarters add up exactly in any order.
		device, temperature := fmt.Sprint("truck-", number), float64(j.rng.IntN(400))/4
		key := groupKey{device, at.Add(-1).Truncate(window).Add(window)}
		if j.totals[key] == nil {
			j.totals[key] = &total{}
		}
		j.totals[key].n++
		j.totals[key].sum += temperature
		if !j.Settings.Keyed {
			number = j.rng.Int()
		}
		records[i] = j.Record(number%j.partitions, fmt.Sprintf(`{"deviceId":%q,"ts":%q,"temperature":%v}`, device, at.Format(time.RFC3339Nano), temperature))
		records[i].Key = fmt.Append(nil, j.made)
	}
	return records
}

// Record makes a record for the job's topic.
func (j *Job) Record(partition int, payload string) *kgo.Record {
	return &kgo.Record{Topic: j.Name, Partition: int32(partition), Key: []byte("other"), Value: []byte(payload)}
}

// Produce writes records.
func (j *Job) Produce(records ...*kgo.Record) {
	j.t.Helper()
	testbed.Check(j.t, j.Kafka.Produce(j.t.Context(), records...))
}

// Closing makes a record for each partition that closes every window so far and gives no result itself.
func (j *Job) Closing() []*kgo.Record {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.clock = j.clock.Add(2 * window)
	var records []*kgo.Record
	for partition := range j.partitions {
		records = append(records, j.Record(partition, fmt.Sprintf(`{"ts":%q}`, j.clock.Format(time.RFC3339Nano))))
	}
	return records
}

// AddPartitions grows the topic, and spreads later events over all of it.
func (j *Job) AddPartitions(n int) {
	responses, err := j.Kafka.Admin.CreatePartitions(j.t.Context(), n, j.Name)
	testbed.Check(j.t, err)
	testbed.Check(j.t, responses.Error())
	// The producer refuses a partition that it has not heard of. A tombstone finds out when it has, and is no event.
	testbed.Eventually(j.t, func() error {
		j.Kafka.Client.ForceMetadataRefresh()
		return j.Kafka.Produce(j.t.Context(), &kgo.Record{Topic: j.Name, Partition: int32(j.partitions + n - 1), Key: []byte("other")})
	})
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.partitions += n
}

// Load produces about 2,000 events a second, a window every half second, until the function that it returns is called.
func (j *Job) Load() (stop func()) {
	ctx, cancel := context.WithCancel(j.t.Context())
	var producing sync.WaitGroup
	producing.Go(func() {
		var held []*kgo.Record
		for last := false; !last; time.Sleep(50 * time.Millisecond) {
			records := j.Next(100)
			if last = ctx.Err() != nil; last {
				records = append(records, held...)
			} else if j.Settings.Stragglers {
				if held, records = append(held, records[0]), records[1:]; len(held) > 30 {
					held, records = held[1:], append(records, held[0])
				}
			}
			if err := j.Kafka.Produce(j.t.Context(), records...); err != nil && j.t.Context().Err() == nil {
				j.t.Errorf("producing: %v", err)
				return
			}
		}
	})
	stop = func() {
		cancel()
		producing.Wait()
	}
	j.t.Cleanup(stop)
	return stop
}
