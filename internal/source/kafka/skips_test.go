package kafka

import (
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/record"
	"tidemark/internal/source"
)

func fetchOffset(request kmsg.Request) int64 {
	return request.(*kmsg.FetchRequest).Topics[0].Partitions[0].FetchOffset
}

// useCompacted reads a compacted topic that has a batch for each timestamp, in seconds.
func (r *rig) useCompacted(timestamps ...int64) {
	check(r, r.fake.CreateTopic("latest", 1, map[string]string{"cleanup.policy": "compact"}))
	for i, timestamp := range timestamps {
		text := []byte{byte('a' + i)}
		check(r, r.producer.ProduceSync(r.Context(), &kgo.Record{Topic: "latest", Key: text, Value: text, Timestamp: time.Unix(timestamp, 0)}).FirstErr())
	}
	r.use(Input{Cluster: r.cluster, Topic: "latest"})
}

func TestEmptyAnswersAreNoProofOfACompactedTail(t *testing.T) {
	for name, test := range map[string]struct {
		timestamps []int64
		answer     func(kmsg.Request) kmsg.Response
	}{
		"nothing is served, and the stamps fall": {[]int64{9, 8, 7}, func(request kmsg.Request) kmsg.Response { return fetched(request, 3, nil) }},
		"an earlier offset shows the records": {[]int64{9, 9, 9}, func(request kmsg.Request) kmsg.Response {
			if fetchOffset(request) == 0 {
				return nil
			}
			return fetched(request, 3, nil)
		}},
		"only the index shows the records": {[]int64{1, 1e9, 1e9}, func(request kmsg.Request) kmsg.Response {
			if fetchOffset(request) == 0 {
				return fetched(request, 3, encodeBatch(0, 0, nil, "a"))
			}
			return fetched(request, 3, nil)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			r.useCompacted(test.timestamps...)
			var mended atomic.Bool
			r.intercept(kmsg.Fetch, func(request kmsg.Request) kmsg.Response {
				if mended.Load() {
					return nil
				}
				return test.answer(request)
			})
			id := r.open(0, 1)
			r.awaitWarning(id, "the leader gives no records")
			mended.Store(true)
			r.expect(id, 3, "b", "c")
		})
	}
}

func TestAProvenCompactedTailIsSkippedAndLogged(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.useCompacted(5, 9, 7)
	r.intercept(kmsg.Fetch, func(request kmsg.Request) kmsg.Response {
		if fetchOffset(request) < 3 {
			return nil
		}
		return fetched(request, 20, nil)
	})
	r.expect(r.open(0, 10), 20)
	if !r.lines.has("from=10 to=20") {
		t.Error("the gap was not logged")
	}
}

func TestSlowStorageIsGivenTimeAndDelaysNoOtherPartition(t *testing.T) {
	t.Parallel()
	r := newRig(t, 2, kfake.NumBrokers(1))
	r.produce(0, "remote")
	waiting, ready := make(chan struct{}, 1), make(chan struct{})
	r.intercept(kmsg.Fetch, func(request kmsg.Request) kmsg.Response {
		fetch := request.(*kmsg.FetchRequest)
		if fetch.Topics[0].Partitions[0].Partition != 0 || fetchOffset(request) > 0 {
			return nil
		}
		if fetch.MaxWaitMillis < 2000 {
			return fetched(request, 1, nil)
		}
		signal(waiting)
		r.fake.SleepControl(func() {
			select {
			case <-ready:
			case <-t.Context().Done():
			}
		})
		return nil
	})
	remote := r.open(0, 0)
	select {
	case <-waiting:
	case <-time.After(kafkatest.Patience):
		t.Fatal("no fetch waits long enough")
	}
	r.produce(1, "local")
	r.expect(r.open(1, 0), 1, "local")
	close(ready)
	r.expect(remote, 1, "remote")
}

// electUncleanly moves partition 0 to a leader that says that the latest epoch it has of ours ends at an offset.
func (r *rig) electUncleanly(epoch int32, end int64) {
	r.intercept(kmsg.OffsetForLeaderEpoch, func(request kmsg.Request) kmsg.Response {
		if p := request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Partitions[0]; p.LeaderEpoch == p.CurrentLeaderEpoch {
			return nil
		}
		return epochEnded(request, epoch, end)
	})
	r.elect()
}

func (r *rig) elect() { check(r, r.fake.MoveTopicPartition("in", 0, (r.fake.LeaderFor("in", 0)+1)%3)) }

func TestNewLeaderHasOtherRecordsAtOurOffsets(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.elect()
	r.produce(0, "a", "b")
	id := r.open(0, 0)
	r.expect(id, 2, "a", "b")
	r.electUncleanly(0, 5)
	r.produce(0, "c")
	r.expectStop(id, "truncated", "leader epoch 1", "processor reset")
}

func TestTruncationBeforeTheFirstRecordIsRead(t *testing.T) {
	for elections := range 2 {
		t.Run(strconv.Itoa(elections), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			r.produce(0, "a")
			for range elections {
				r.elect()
			}
			r.produce(0, "b", "c")
			id := r.open(0, 3)
			r.awaitQuiet(id, 3)
			r.electUncleanly(int32(elections), 2)
			r.produce(0, "d")
			r.expectStop(id, "truncated to offset 2")
		})
	}
}

func TestAQuotaIsLogged(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.intercept(kmsg.Fetch, func(request kmsg.Request) kmsg.Response {
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ThrottleMillis = 60_000
		return response
	})
	r.awaitWarning(r.open(0, 0), "quota")
	if !r.log.Throttled() {
		t.Error("the log does not say that it is throttled")
	}
}

func TestChunksCarryTheirEpochAndResumeChecksIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.produce(0, "a", "b")
	r.elect()
	r.produce(0, "c")
	id := r.open(0, 0)
	for next := int64(0); next < 3; {
		c := r.next(id)
		for _, m := range c.Events.Messages {
			if want := source.Epoch(1 + m.Offset/2); c.Epoch != want {
				t.Errorf("offset %d in a chunk of epoch %d, want %d", m.Offset, c.Epoch, want)
			}
		}
		next = c.Next
	}
	r.log.Resume(id, 2, "", 1)
	r.expect(id, 3, "c")
	r.produce(0, "d")
	r.log.Resume(id, 3, "", 1) // as if the first leader had had a third record
	r.expectStop(id, "truncated to offset 2", "up to 3", "processor reset")
}

func TestTrueEndCountsWhatIsNotCommitted(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, kfake.NumBrokers(2))
	r.produce(0, "a")
	r.replaceLeader(1)
	writer := kafkatest.Client(t, r.cluster, kgo.TransactionalID("open"))
	check(t, writer.BeginTransaction())
	kafkatest.Produce(t, writer, "in", 0, "b")
	for range 4 { // the brokers take turns to say who leads
		if end, err := r.log.TrueEnd(t.Context(), record.InputPartition{}); end != 2 || err != nil {
			t.Fatalf("got %d, %v", end, err)
		}
	}
}
