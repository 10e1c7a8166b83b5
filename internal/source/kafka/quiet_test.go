package kafka

import (
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/record"
	"tidemark/internal/value"
)

// intercept lets answer see every request of a kind. It gives nil to leave one to the cluster.
func (r *rig) intercept(key kmsg.Key, answer func(kmsg.Request) kmsg.Response) {
	r.fake.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		response := answer(request)
		return response, nil, response != nil
	})
}

func fetched(request kmsg.Request, high int64, batches []byte) *kmsg.FetchResponse {
	asked, response := request.(*kmsg.FetchRequest).Topics[0], request.ResponseKind().(*kmsg.FetchResponse)
	p := kmsg.NewFetchResponseTopicPartition()
	p.HighWatermark, p.LastStableOffset, p.RecordBatches = high, high, batches
	response.Topics = []kmsg.FetchResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{p}}}
	return response
}

func epochEnded(request kmsg.Request, epoch int32, end int64) kmsg.Response {
	response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
	response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
		Topic: "in", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: epoch, EndOffset: end}},
	}}
	return response
}

// replaceLeader elects another leader of partition 0. The old one goes on answering as it did, with its log ending at end.
func (r *rig) replaceLeader(end int64) {
	old := r.fake.LeaderFor("in", 0)
	stale, err := r.cluster.Metadata(r.Context(), "in")
	check(r, err)
	for key, answer := range map[kmsg.Key]func(kmsg.Request) kmsg.Response{
		kmsg.Fetch:                func(request kmsg.Request) kmsg.Response { return fetched(request, end, nil) },
		kmsg.OffsetForLeaderEpoch: func(request kmsg.Request) kmsg.Response { return epochEnded(request, 0, end) },
		kmsg.Metadata: func(request kmsg.Request) kmsg.Response {
			response := *stale
			response.Version = request.GetVersion()
			return &response
		},
	} {
		r.intercept(key, func(request kmsg.Request) kmsg.Response {
			if r.fake.CurrentNode() != old {
				return nil
			}
			return answer(request)
		})
	}
	check(r, r.fake.MoveTopicPartition("in", 0, (old+1)%int32(len(stale.Brokers))))
}

// expectBeforeTimeMoves requires that a record comes, and that the partition is not called quiet at a time between since and then.
func (r *rig) expectBeforeTimeMoves(id record.InputPartition, since time.Time, want string) {
	r.Helper()
	for {
		c := r.next(id)
		if c.QuietAt > value.TimeOf(since) {
			r.Fatalf("quiet at offset %d, before %q was read", c.Next, want)
		}
		if len(c.Events.Messages) > 0 {
			if got := string(c.Events.Messages[0].Payload); got != want {
				r.Fatalf("got %q, want %q", got, want)
			}
			return
		}
	}
}

func (r *rig) awaitQuiet(id record.InputPartition, next int64) {
	r.Helper()
	since := value.TimeOf(time.Now())
	for c := r.next(id); c.QuietAt < since || c.Next != next; {
		c = r.next(id)
	}
}

func TestStaleLeaderIsLeftForItsSuccessor(t *testing.T) {
	for _, version := range []string{"", "1.1"} {
		t.Run("version "+version, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1, kfake.NumBrokers(2))
			r.use(Input{Cluster: kafkatest.Connect(t, kafkaconn.Options{Brokers: r.fake.ListenAddrs(), MaxVersion: version}), Topic: "in"})
			r.produce(0, "a")
			id := r.open(0, 0)
			r.expect(id, 1, "a")
			r.replaceLeader(1)
			r.produce(0, "b")
			r.expectBeforeTimeMoves(id, time.Now(), "b")
		})
	}
}

func TestUnreplicatedRecordsAreNotQuiet(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.produce(0, "a")
	var replicated atomic.Bool
	r.intercept(kmsg.Fetch, func(request kmsg.Request) kmsg.Response {
		if replicated.Load() {
			return nil
		}
		return fetched(request, 0, nil)
	})
	id := r.open(0, 0)
	r.awaitWarning(id, "not yet on all in-sync replicas")
	replicated.Store(true)
	r.expectBeforeTimeMoves(id, time.Unix(0, 0), "a")
	r.awaitQuiet(id, 1)
}

func TestASilentReplicaHoldsTimeUntilTheClusterDropsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	id, follower := record.InputPartition{}, (r.fake.LeaderFor("in", 0)+1)%3
	r.fake.ControlKey(kmsg.Metadata.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		if r.fake.CurrentNode() == follower {
			return nil, errors.New("cut"), true
		}
		return nil, nil, false
	})
	r.log.Open(id, 0, "")
	r.awaitWarning(id, "does not say who leads it")
	check(t, r.fake.RemoveNode(follower))
	r.awaitQuiet(id, 0)
}

func TestProofCostsOneRequestForAllOfABrokersPartitions(t *testing.T) {
	t.Parallel()
	const partitions = 20
	r := newRig(t, partitions, kfake.NumBrokers(1))
	together := make(chan struct{}, 1)
	r.intercept(kmsg.OffsetForLeaderEpoch, func(request kmsg.Request) kmsg.Response {
		if len(request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Partitions) == partitions {
			signal(together)
		}
		return nil
	})
	for partition := range int32(partitions) {
		r.open(partition, 0)
	}
	select {
	case <-together:
	case <-time.After(kafkatest.Patience):
		t.Fatal("no request asked about every partition")
	}
}

// logLines keeps what a Log has logged.
type logLines struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logLines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logLines) has(phrase string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Contains(l.text.String(), phrase)
}

// awaitWarning requires that the partition gives nothing until a phrase is logged.
func (r *rig) awaitWarning(id record.InputPartition, phrase string) {
	r.Helper()
	for deadline := time.Now().Add(kafkatest.Patience); !r.lines.has(phrase); {
		if c, err := r.log.Next(r.Context(), []record.InputPartition{id}, 10*time.Millisecond); c != nil || err != nil || time.Now().After(deadline) {
			r.Fatalf("want nothing but the warning %q, got %+v, %v", phrase, c, err)
		}
	}
}
