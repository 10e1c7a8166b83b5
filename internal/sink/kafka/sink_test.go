package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/record"
	"tidemark/internal/retry"
	"tidemark/internal/sink"
	"tidemark/internal/value"
)

var check = kafkatest.Check

type rig struct {
	*testing.T
	fake    *kfake.Cluster
	cluster *kafkaconn.Cluster

	atLeastOnce bool
}

func newRig(t *testing.T, opts ...kfake.Opt) *rig {
	t.Parallel()
	r := &rig{T: t}
	r.fake, r.cluster = kafkatest.StartAndConnect(t, append(opts, kfake.SeedTopics(1, "out"))...)
	return r
}

func (r *rig) sink(generation value.Time) sink.Sink {
	s, err := New(r.cluster, "alerts", Options{Topic: "out", Key: Key{"ID"}, AtLeastOnce: r.atLeastOnce}, sink.Writer{Job: "job", Run: "job", Task: "p0", Generation: generation})
	check(r, err)
	r.Cleanup(s.Close)
	return s
}

// rows makes a row for each id; "" stands for NULL.
func rows(first uint64, ids ...string) *record.Results {
	results := &record.Results{Names: []string{"id"}, Rows: record.Batch{Width: 1}, First: first}
	for _, id := range ids {
		cell := value.Null
		if id != "" {
			cell = value.Text(id)
		}
		results.Rows.Append([]value.Value{cell}, record.RowOrder{})
		results.Versions = append(results.Versions, record.ResultVersion{Finality: record.Complete})
	}
	return results
}

// write retries as a task does, and requires the rejected rows.
func (r *rig) write(s sink.Sink, results *record.Results, stop bool, rejected ...int) {
	r.Helper()
	var rejections []sink.Rejection
	tries := 0
	check(r, retry.Do(r.Context(), func() (err error) {
		rejections, err = s.Write(r.Context(), results, stop)
		if tries++; tries > 5 || errors.Is(err, sink.ErrRolledBack) {
			return retry.Permanent(err)
		}
		return err
	}, func(error) {}))
	if !slices.EqualFunc(rejections, rejected, func(got sink.Rejection, row int) bool { return got.Row == row }) {
		r.Fatalf("rejected %v, want rows %v", rejections, rejected)
	}
}

func (r *rig) expect(want string) {
	r.Helper()
	var keys []string
	for _, record := range kafkatest.Committed(r, r.cluster, "out") {
		keys = append(keys, fmt.Sprintf("%.3s", record.Key))
	}
	if got := strings.Join(keys, " "); got != want {
		r.Fatalf("the topic holds %q, want %q", got, want)
	}
}

func TestAStaleOwnerIsFencedAndAResetStartsAfresh(t *testing.T) {
	r := newRig(t)
	stale := r.sink(1)
	r.write(stale, rows(0, "a"), true)
	r.write(r.sink(1), rows(0, "a", "b"), true)
	for range 2 {
		if _, err := stale.Write(t.Context(), rows(1, "b", "c"), true); !errors.Is(err, sink.ErrRolledBack) {
			t.Fatalf("the stale owner got %v", err)
		}
	}
	r.write(r.sink(2), rows(0, "new"), true)
	r.expect("a b new")
}

func TestRecordLayout(t *testing.T) {
	r := newRig(t)
	r.write(r.sink(7), rows(41, `a"b`), true)
	record := kafkatest.Committed(t, r.cluster, "out")[0]
	if got, want := fmt.Sprintf("%s %s %s", record.Key, record.Value, record.Headers), `a"b {"id":"a\"b"} [{tidemark-id job/p0/alerts/7/41}]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWholeFloatIsTheKeyOfItsNumber(t *testing.T) {
	r, results := newRig(t), rows(0, "8", "8", "8", "8")
	copy(results.Rows.Values, []value.Value{value.Text("8"), value.Bigint(8), value.Float(8), value.Float(8.5)})
	r.write(r.sink(1), results, true)
	r.expect("8 8 8 8.5")
}

func TestAFailureAtEachStepWritesOnce(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.InitProducerID, kmsg.OffsetFetch, kmsg.Produce, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		// After a timeout the fake has done the work all the same.
		for _, code := range []*kerr.Error{kerr.UnknownServerError, kerr.RequestTimedOut} {
			t.Run(key.Name()+" "+code.Message, func(t *testing.T) {
				r := newRig(t)
				r.write(r.sink(1), rows(0, "a"), true)
				struck := r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: code})
				r.write(r.sink(1), rows(0, "a", "b", "", "c"), false, 2)
				if r.expect("a b c"); struck.Hits() != 1 {
					t.Error("the fault never struck")
				}
			})
		}
	}
}

func TestRejections(t *testing.T) {
	r := newRig(t)
	setLimit := func(bytes string) {
		request := kmsg.NewPtrIncrementalAlterConfigsRequest()
		request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: "out",
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "max.message.bytes", Value: &bytes}},
		}}
		_, err := request.RequestWith(t.Context(), r.cluster.Client())
		check(t, err)
	}
	setLimit("1000")
	s, large := r.sink(1), strings.Repeat("L", 600)
	for range 2 {
		r.write(s, rows(0, "a", large, "b", "", "c"), true, 1)
	}
	r.expect("a")
	setLimit("2000")
	r.write(s, rows(0, "a", large, "b", "", "c"), true, 3)
	r.expect("a LLL b")
	r.write(s, rows(3, "", "c", large+large, "d"), false, 0, 2)
	r.write(r.sink(1), rows(3, "", "c", large+large, "d", "e"), true)
	r.expect("a LLL b c d e")
}

func TestVerifyRenewsThePosition(t *testing.T) {
	r := newRig(t)
	s := r.sink(1)
	r.write(s, rows(0, "a"), true)
	check(t, r.cluster.DeleteGroup(t.Context(), "job/p0/alerts")) // as its expiry would
	s.(*topicSink).storedAt = time.Now().Add(-refreshEvery)
	check(t, s.Verify(t.Context()))
	if offsets, err := r.cluster.GroupOffsets(t.Context(), "job/p0/alerts"); offsets["out"][0] != 1 {
		t.Fatalf("offsets %v, %v", offsets, err)
	}
	r.write(s, rows(1, "b"), true)
	r.write(r.sink(1), rows(0, "a", "b", "c"), true)
	s.(*topicSink).storedAt = time.Time{}
	if err := s.Verify(t.Context()); !errors.Is(err, sink.ErrRolledBack) {
		t.Errorf("the stale owner got %v", err)
	}
	r.expect("a b c")
}

func TestWithoutTransactionsRepeatsShareAnID(t *testing.T) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), -1)
	r := newRig(t, kfake.MaxVersions(versions))
	var log bytes.Buffer
	var err error
	r.cluster, err = kafkaconn.Connect(t.Context(), kafkaconn.Options{Brokers: r.fake.ListenAddrs()}, slog.New(slog.NewTextHandler(&log, nil)))
	check(t, err)
	defer r.cluster.Close()
	r.atLeastOnce = true
	for range 2 {
		s := r.sink(1)
		r.write(s, rows(0, "a"), true)
		r.write(s, rows(0, "a", "b"), true)
		check(t, s.Verify(t.Context()))
	}
	var ids []string
	for _, record := range kafkatest.Committed(t, r.cluster, "out") {
		ids = append(ids, strings.TrimPrefix(string(record.Headers[0].Value), "job/p0/alerts/1/"))
	}
	if !slices.Equal(ids, []string{"0", "1", "0", "1"}) || strings.Count(log.String(), "no transactions") != 1 {
		t.Errorf("ids %v; log:\n%s", ids, &log)
	}
}

func TestWithoutTransactionsNothingIsWrittenUnlessRepeatsAreAccepted(t *testing.T) {
	for _, missing := range []kmsg.Key{kmsg.InitProducerID, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn} {
		t.Run(missing.Name(), func(t *testing.T) {
			versions := kversion.Stable()
			versions.SetMaxKeyVersion(missing.Int16(), -1)
			r := newRig(t, kfake.MaxVersions(versions))
			_, err := r.sink(1).Write(t.Context(), rows(0, "refused"), true)
			kafkatest.WantPermanent(t, err, "no transactions", "at_least_once: true")
			kafkatest.WantPermanent(t, r.sink(1).Verify(t.Context()), "at_least_once: true")
			r.atLeastOnce = true
			r.write(r.sink(1), rows(0, "set"), true)
			r.atLeastOnce, r.cluster = false, kafkatest.Connect(t, kafkaconn.Options{Brokers: r.fake.ListenAddrs(), EventHubs: true})
			r.write(r.sink(1), rows(0, "hub"), true)
			r.expect("set hub")
		})
	}
}

func TestAtLeastOnceStillUsesTransactionsWhereThereAreSome(t *testing.T) {
	r := newRig(t)
	r.atLeastOnce = true
	r.write(r.sink(1), rows(0, "a"), true)
	r.write(r.sink(1), rows(0, "a", "b"), true)
	r.expect("a b")
}

func TestRefusalsArePermanent(t *testing.T) {
	for key, code := range map[kmsg.Key]*kerr.Error{
		kmsg.InitProducerID: kerr.TransactionalIDAuthorizationFailed,
		kmsg.OffsetFetch:    kerr.GroupAuthorizationFailed,
		kmsg.Produce:        kerr.TopicAuthorizationFailed,
	} {
		t.Run(key.Name(), func(t *testing.T) {
			r := newRig(t)
			r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: code, Count: -1})
			_, err := r.sink(1).Write(t.Context(), rows(0, "a"), false)
			kafkatest.WantPermanent(t, err, `topic "out"`, "grant")
		})
	}
}

func TestFragmentsKeepTheOrderOfTheirFirstCopies(t *testing.T) {
	r := newRig(t)
	check(t, r.fake.CreateTopic("inner", 2, nil))
	producer, err := NewProducer(r.cluster, "inner")
	check(t, err)
	defer producer.Close()
	var fragments []Fragment
	for i := range 12 { // a batch each, so that several are in flight
		fragments = append(fragments, Fragment{Partition: int32(i % 2), Bytes: bytes.Repeat([]byte{byte(i / 2)}, 600_000)})
	}
	requests := 0
	r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, When: func(kmsg.Request) bool { requests++; return requests > 3 }})
	if err := producer.Send(t.Context(), fragments); err == nil || retry.IsPermanent(err) {
		t.Fatalf("want a passing failure, got %v", err)
	}
	check(t, producer.Send(t.Context(), fragments))
	kafkatest.WantPermanent(t, producer.Send(t.Context(), []Fragment{{Bytes: make([]byte, MaxFragment+1)}, {Bytes: []byte{9}}}), "limit")
	check(t, producer.Send(t.Context(), []Fragment{{Bytes: bytes.Repeat([]byte{6}, MaxFragment)}}))
	var next [2]byte
	for _, record := range kafkatest.Committed(t, r.cluster, "inner") {
		if n := record.Value[0]; n > next[record.Partition] {
			t.Fatalf("partition %d has fragment %d before %d", record.Partition, n, next[record.Partition])
		}
		next[record.Partition] = max(next[record.Partition], record.Value[0]+1)
	}
	if next != [2]byte{7, 6} {
		t.Errorf("the partitions end at %v", next)
	}
}
