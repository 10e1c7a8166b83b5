package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

const (
	// lateArrival is well under testbed.BrokerSession, so a job that takes a stall for quiet moves events.
	lateArrival = 2 * time.Second
	partitions  = 4
	stampLayout = "2006-01-02T15:04:05.0000000Z"
)

// liveJob counts events that carry the present time, on a topic that the broker stamps. Each partition has one device.
type liveJob struct {
	*fleet.Job
	*rig
	stopLoad func() (produced int)
}

type event struct {
	Device string    `json:"deviceId"`
	Time   time.Time `json:"ts"`
}

func (r *rig) liveJob() *liveJob {
	l := &liveJob{rig: r, Job: r.job(fleet.Settings{
		Late: lateArrival.String(), SessionTimeout: "10s", TopicSettings: []string{"message.timestamp.type=LogAppendTime"},
		Query: `SELECT deviceId, System.Timestamp() AS windowEnd, COUNT(*) AS n INTO stats
FROM telemetry TIMESTAMP BY ts WHERE deviceId IS NOT NULL GROUP BY deviceId, TumblingWindow(second, 1)`,
	})}
	// A broker takes one request at a time from a connection, so on a shared one a stall would keep these out of the log.
	producer, err := r.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(100*time.Millisecond))
	r.check(err)
	r.t.Cleanup(producer.Close)
	ctx, cancel := context.WithCancel(r.t.Context())
	var producing sync.WaitGroup
	produced := 0
	producing.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			var records []*kgo.Record
			for partition := range partitions {
				payload, _ := json.Marshal(event{strconv.Itoa(partition), time.Now().UTC().Truncate(time.Millisecond)})
				records = append(records, l.Record(partition, string(payload)))
			}
			if err := producer.ProduceSync(r.t.Context(), records...).FirstErr(); err != nil && r.t.Context().Err() == nil {
				r.t.Errorf("producing: %v", err)
			}
			produced += len(records)
		}
	})
	l.stopLoad = func() int {
		cancel()
		producing.Wait()
		return produced
	}
	r.t.Cleanup(func() { l.stopLoad() })
	return l
}

// progress waits for a result of a window that has yet to begin.
func (l *liveJob) progress() {
	l.t.Helper()
	after := time.Now().Add(time.Second).UTC().Format(stampLayout)
	testbed.Eventually(l.t, func() error {
		results, err := testbed.ReadHashes(l.t.Context(), l.Redis, l.Name+":")
		for _, result := range results {
			if result["windowEnd"] > after {
				return nil
			}
		}
		return fmt.Errorf("no window of %s ends after %s (%v)", l.Name, after, err) //nolint:errorlint // it may be nil
	})
}

// finish stops the load, so that only the clock closes the last windows, and expects exact results.
func (l *liveJob) finish() {
	l.t.Helper()
	l.CheckAgainst(l.expected(l.stopLoad()))
}

// expected works the results out from the log. An event that a fault kept out of the log for longer than lateArrival
// is rightly moved; one that was in the log in time never is, however long it took to be replicated or read.
func (l *liveJob) expected(produced int) testbed.Hashes {
	reader, err := l.NewClient(kgo.ConsumeTopics(l.Name))
	l.check(err)
	defer reader.Close()
	ctx, cancel := context.WithTimeout(l.t.Context(), 3*time.Minute)
	defer cancel()
	want := testbed.Hashes{}
	for produced > 0 {
		fetches := reader.PollFetches(ctx)
		l.check(ctx.Err())
		for record := range fetches.RecordsAll() {
			var e event
			l.check(json.Unmarshal(record.Value, &e))
			if earliest := record.Timestamp.Add(-lateArrival); e.Time.Before(earliest) {
				e.Time = earliest
			}
			end := e.Time.Add(-1).Truncate(time.Second).Add(time.Second).UTC().Format(stampLayout)
			key := l.Name + ":" + e.Device + ":" + end
			n, _ := strconv.Atoi(want[key]["n"])
			want[key] = map[string]string{"deviceId": e.Device, "windowEnd": end, "n": strconv.Itoa(n + 1)}
			produced--
		}
	}
	return want
}
