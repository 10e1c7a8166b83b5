package kafka

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/format"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/value"
)

// expectStop requires that the Log fails for good before it gives any record.
func (r *rig) expectStop(id record.InputPartition, phrases ...string) {
	r.Helper()
	for deadline := time.Now().Add(kafkatest.Patience); time.Now().Before(deadline); {
		c, err := r.log.Next(r.Context(), []record.InputPartition{id}, kafkatest.Patience)
		if c == nil {
			kafkatest.WantPermanent(r, err, phrases...)
			return
		}
		if len(c.Events.Messages) > 0 {
			r.Fatalf("read on, at offset %d", c.Events.Messages[0].Offset)
		}
	}
	r.Fatal("the lane stays quiet")
}

// answerFetches answers every fetch of a single partition, until answer gives false.
func (r *rig) answerFetches(answer func(*kmsg.FetchResponse, *kmsg.FetchResponseTopicPartition) bool) {
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		asked, response := request.(*kmsg.FetchRequest).Topics[0], request.ResponseKind().(*kmsg.FetchResponse)
		partitions := []kmsg.FetchResponseTopicPartition{kmsg.NewFetchResponseTopicPartition()}
		response.Topics = []kmsg.FetchResponseTopic{{Topic: asked.Topic, TopicID: asked.TopicID, Partitions: partitions}}
		if !answer(response, &partitions[0]) {
			r.fake.DropControl()
			return nil, nil, false
		}
		r.fake.KeepControl()
		return response, nil, true
	})
}

func TestPassingFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	id, offset := r.open(0, 0), int64(0)
	fail := func(key kmsg.Key, err *kerr.Error) {
		r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Topic: "in", Err: err, Count: 2})
	}
	for _, strike := range []func(){
		func() { check(t, r.fake.MoveTopicPartition("in", 0, (r.fake.LeaderFor("in", 0)+1)%3)) },
		func() { fail(kmsg.Fetch, kerr.OffsetOutOfRange) },
		func() { fail(kmsg.Fetch, kerr.UnknownTopicID); fail(kmsg.Metadata, kerr.UnknownTopicOrPartition) },
		func() { fail(kmsg.Fetch, kerr.KafkaStorageError); fail(kmsg.Metadata, kerr.LeaderNotAvailable) },
		func() { r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, TopLevel: true, Count: 2}) },
		func() {
			r.fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, errors.New("cut"), true })
		},
		func() { check(t, r.fake.RemoveNode(r.fake.LeaderFor("in", 0))) },
	} {
		strike()
		for range 2 {
			offset++
			r.produce(0, "a")
			r.expect(id, offset, "a")
		}
	}
}

func TestTrimmedPastThePosition(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, "a", "b", "c")
	check(t, r.fake.DeleteRecords("in", 0, 2))
	r.expectStop(r.open(0, 1), `topic "in" partition 0`, "starts at offset 2", "up to 1", "retention", "processor reset")
}

func TestLogEndsBeforeThePositionAndGrowsBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.produce(0, "a")
	id := r.open(0, 3)
	check(t, r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Observe: true, Count: -1}).Wait(t.Context(), 3))
	r.produce(0, "other", "records", "at", "our", "offsets")
	r.expectStop(id, `topic "in" partition 0`, "offset 3", "truncated", "processor reset")
}

func TestNewLeaderLacksWhatWasRead(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	r.produce(0, "a", "b", "c")
	id := r.open(0, 0)
	r.expect(id, 3, "a", "b", "c")
	r.fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.fake.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{Topic: "in", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 2}}}}
		return response, nil, true
	})
	check(t, r.fake.MoveTopicPartition("in", 0, (r.fake.LeaderFor("in", 0)+1)%3))
	r.produce(0, "d")
	r.expectStop(id, "truncated to offset 2", "up to 3", "processor reset")
}

func TestDeletedAndRecreatedTopics(t *testing.T) {
	recreate := func(r *rig, values ...string) {
		check(r, r.fake.DeleteTopic("in"))
		check(r, r.fake.CreateTopic("in", 1, nil))
		kafkatest.Produce(r, kafkatest.Client(r, r.cluster), "in", 0, values...)
	}
	for name, test := range map[string]func(*rig, record.InputPartition){
		"deleted": func(r *rig, id record.InputPartition) {
			check(r, r.fake.DeleteTopic("in"))
			r.expectStop(id, `"in" was deleted`, "offset 2", "processor reset")
		},
		"while reading": func(r *rig, id record.InputPartition) {
			recreate(r, "x", "y", "z")
			r.expectStop(id, "recreated", "offset 2", "processor reset")
		},
		"while stopped": func(r *rig, id record.InputPartition) {
			extent, err := r.log.Locate(r.Context(), id, value.Beginning)
			check(r, err)
			r.log.Close()
			recreate(r, "x", "y", "z")
			r.use(Input{Cluster: r.cluster, Topic: "in"})
			r.log.Open(id, 2, extent.Identity)
			r.expectStop(id, "recreated")
		},
		"without topic ids": func(r *rig, _ record.InputPartition) {
			r.use(Input{Cluster: kafkatest.Connect(r, kafkaconn.Options{Brokers: r.fake.ListenAddrs(), MaxVersion: "2.1"}), Topic: "in"})
			id := r.open(0, 0)
			r.expect(id, 2, "a", "b")
			recreate(r, "x")
			r.expectStop(id, "processor reset")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			r.produce(0, "a", "b")
			id := r.open(0, 0)
			r.expect(id, 2, "a", "b")
			test(r, id)
		})
	}
}

func TestRefusalsStopTheLog(t *testing.T) {
	r := newRig(t, 1)
	r.produce(0, "a")
	r.use(Input{Cluster: r.cluster, Topic: "in", NewDecoder: func() format.Decoder { return lengthDecoder{retry.Permanent(errors.New("registry"))} }})
	r.expectStop(r.open(0, 0), "registry")

	r.use(Input{Cluster: r.cluster, Topic: "in"})
	r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	r.expectStop(r.open(0, 0), `topic "in"`, "grant")
}

func TestEmptyAnswersAreNotQuiet(t *testing.T) {
	for name, answer := range map[string]func(*kmsg.FetchResponse, *kmsg.FetchResponseTopicPartition){
		"throttled at the end": func(response *kmsg.FetchResponse, _ *kmsg.FetchResponseTopicPartition) { response.ThrottleMillis = 1 },
		"left out":             func(response *kmsg.FetchResponse, _ *kmsg.FetchResponseTopicPartition) { response.Topics = nil },
		"silently throttled":   func(_ *kmsg.FetchResponse, p *kmsg.FetchResponseTopicPartition) { p.HighWatermark = 1 },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.produce(0, "a")
			answers := 0
			r.answerFetches(func(response *kmsg.FetchResponse, p *kmsg.FetchResponseTopicPartition) bool {
				answer(response, p)
				answers++
				return answers < 5
			})
			for id, next := r.open(0, 0), int64(0); next == 0; {
				c := r.next(id)
				if next = c.Next; c.QuietAt != 0 || int64(len(c.Events.Messages)) != next {
					t.Fatalf("got %+v before the record", c)
				}
			}
		})
	}
}

func TestDamagedBatchIsFetchedAgainThenStops(t *testing.T) {
	t.Parallel()
	damaged := encodeBatch(0, 0, nil, "a")
	damaged[len(damaged)-2] ^= 1
	r := newRig(t, 1)
	r.produce(0, "a")
	answers := 0
	r.answerFetches(func(_ *kmsg.FetchResponse, p *kmsg.FetchResponseTopicPartition) bool {
		p.HighWatermark, p.RecordBatches = 1, damaged
		answers++
		return answers < 3
	})
	r.expect(r.open(0, 0), 1, "a")
	r.log.Close()

	r.use(Input{Cluster: r.cluster, Topic: "in"})
	r.answerFetches(func(_ *kmsg.FetchResponse, p *kmsg.FetchResponseTopicPartition) bool {
		p.HighWatermark, p.RecordBatches = 1, damaged
		return true
	})
	r.expectStop(r.open(0, 0), "offset 0", "checksum")
}

func TestOnlyACompactedLogMayHaveAnEmptyTail(t *testing.T) {
	for _, policy := range []string{"compact", "delete"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, 1)
			check(t, r.fake.CreateTopic("holed", 1, map[string]string{"cleanup.policy": policy}))
			r.use(Input{Cluster: r.cluster, Topic: "holed"})
			r.answerFetches(func(_ *kmsg.FetchResponse, p *kmsg.FetchResponseTopicPartition) bool {
				p.HighWatermark, p.LastStableOffset = 5, 5
				return true
			})
			asked := r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Observe: true, Count: -1})
			id := r.open(0, 0)
			if policy == "compact" {
				r.expect(id, 5)
				return
			}
			check(t, asked.Wait(t.Context(), 2))
			if c, err := r.log.Next(t.Context(), []record.InputPartition{id}, 0); c != nil || err != nil {
				t.Errorf("want nothing, got %+v, %v", c, err)
			}
		})
	}
}
