package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

func TestCutConnectionsAndBrokerRestart(t *testing.T) {
	begin(t)
	kafka := testbed.Start(t, testbed.StartKafka, testbed.KafkaOptions{})
	redis := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	settings := repartitioned
	settings.Brokers, settings.Redis = kafka.Proxy.Addr, fmt.Sprintf("{url: 'redis://%s'}", redis.Proxy.Addr)
	r := startTrio(t, fleet.On(t, kafka, redis.Client, settings))
	for _, proxy := range []*testbed.Proxy{redis.Proxy, kafka.Proxy} {
		proxy.Cut()
		time.Sleep(2 * time.Second)
		testbed.Check(t, proxy.Heal())
		r.Progress()
		testbed.Check(t, proxy.LoseReplies())
		time.Sleep(2 * time.Second)
		testbed.Check(t, proxy.Heal())
		r.Progress()
	}
	testbed.Check(t, kafka.Restart(t.Context()))
	r.finish()
}

func TestPartitionsAdded(t *testing.T) {
	begin(t)
	for name, settings := range shapes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j, _ := fleet.New(t, settings)
			r := startTrio(t, j)
			if r.AddPartitions(2); settings.Keyed {
				r.stopped("went from 4 to 6 partitions")
			} else {
				r.finish()
			}
		})
	}
}

func TestTransactionsAndCompactionLeaveHolesButNoWrongResult(t *testing.T) {
	begin(t)
	kafka := testbed.Start(t, testbed.StartKafka, testbed.KafkaOptions{Settings: map[string]string{"log.cleaner.backoff.ms": "200"}})
	redis := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	settings := whole
	settings.Redis = fmt.Sprintf("{url: %q}", redis.URL())
	settings.TopicSettings = []string{"cleanup.policy=compact", "segment.ms=300", "min.cleanable.dirty.ratio=0.001"}
	j := fleet.On(t, kafka, redis.Client, settings)
	producer, err := kgo.NewClient(kgo.SeedBrokers(kafka.Addr), kgo.TransactionalID(j.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	testbed.Check(t, err)
	defer producer.Close()
	transact := func(outcome kgo.TransactionEndTry, records ...*kgo.Record) {
		testbed.Check(t, producer.BeginTransaction())
		testbed.Check(t, producer.ProduceSync(t.Context(), records...).FirstErr())
		testbed.Check(t, producer.EndTransaction(t.Context(), outcome))
	}
	round := func() {
		// The fillers share one key, so compaction removes all but the last.
		filler := func() *kgo.Record { return j.Record(0, `{"ts":"2026-01-01T00:00:00Z"}`) }
		transact(kgo.TryCommit, append(j.Next(200), filler(), filler())...)
		transact(kgo.TryAbort, j.Record(0, `{"deviceId":"aborted","ts":"2026-01-01T00:00:00Z"}`))
	}
	testbed.Eventually(t, func() error {
		round()
		return firstFillerIsGone(t, j)
	})
	instances := []*testbed.Process{j.Start(), j.Start(), j.Start()}
	for range 10 {
		round()
	}
	transact(kgo.TryCommit, j.Closing()...)
	transact(kgo.TryAbort, j.Record(0, `{"deviceId":"aborted","ts":"2026-01-01T00:00:00Z"}`))
	j.Check()
	testbed.Eventually(t, func() error {
		status, _ := j.Command("status")
		caughtUp := 0
		for line := range strings.Lines(status) {
			if fields := strings.Fields(line); len(fields) > 4 && fields[0] == "telemetry" && fields[4] == "0" {
				caughtUp++
			}
		}
		if caughtUp != 4 {
			return fmt.Errorf("there is lag: %s", status)
		}
		return nil
	})
	for _, instance := range instances {
		j.Stop(instance)
	}
}

// firstFillerIsGone looks for the sign that the cleaner has run: a first transaction without its two fillers.
func firstFillerIsGone(t *testing.T, j *fleet.Job) error {
	reader, err := kgo.NewClient(kgo.SeedBrokers(j.Kafka.Addr), kgo.KeepControlRecords(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{j.Name: {0: kgo.NewOffset().AtStart()}}))
	testbed.Check(t, err)
	defer reader.Close()
	for _, record := range reader.PollFetches(t.Context()).Records() {
		if record.Attrs.IsControl() {
			return nil
		}
		if string(record.Key) == "other" {
			break
		}
	}
	return fmt.Errorf("topic %s is not compacted yet", j.Name)
}

// stoppedTrio gives a job that has a checkpoint and no instance.
func stoppedTrio(t *testing.T) *trio {
	begin(t)
	j, _ := fleet.New(t, upsertsOnly(whole))
	r := startTrio(t, j)
	r.finish()
	return r
}

func TestTopicTrimmedPastTheCheckpointStopsTheJob(t *testing.T) {
	r := stoppedTrio(t)
	before := r.Expected()
	r.Produce(r.Next(1000)...)
	ends, err := r.Kafka.Admin.ListEndOffsets(t.Context(), r.Name)
	testbed.Check(t, err)
	var deleted kadm.DeleteRecordsResponses
	deleted, err = r.Kafka.Admin.DeleteRecords(t.Context(), ends.Offsets())
	testbed.Check(t, err)
	testbed.Check(t, deleted.Error())
	r.Refusal(r.Start(), r.Name, "processor reset")
	r.CheckAgainst(before)
}

func TestTopicRecreatedStopsTheJob(t *testing.T) {
	r := stoppedTrio(t)
	_, err := r.Kafka.Admin.DeleteTopic(t.Context(), r.Name)
	testbed.Check(t, err)
	testbed.Eventually(t, func() error { return r.Kafka.CreateTopic(t.Context(), r.Name, 4) })
	r.Refusal(r.Start(), r.Name, "recreated", "processor reset")
}
