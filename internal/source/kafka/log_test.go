package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark/internal/format"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/record"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// TestMain also checks that the tests, with all their faults, leak no buffer.
func TestMain(m *testing.M) {
	confirmAfter = 400 * time.Millisecond
	code := m.Run()
	for deadline := time.Now().Add(kafkatest.Patience); code == 0 && bytesInUse.Load() != 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			fmt.Println(bytesInUse.Load(), "bytes of buffers were never released")
			code = 1
		}
	}
	os.Exit(code)
}

var check = kafkatest.Check

// rig is a fake cluster with the topic "in", a producer, and a Log that reads it undecoded.
type rig struct {
	*testing.T
	fake     *kfake.Cluster
	cluster  *kafkaconn.Cluster
	producer *kgo.Client
	log      *Log
	lines    logLines
}

func newRig(t *testing.T, partitions int32, opts ...kfake.Opt) *rig {
	r := &rig{T: t}
	r.fake, r.cluster = kafkatest.StartAndConnect(t, append(opts, kfake.SeedTopics(partitions, "in"))...)
	r.producer = kafkatest.Client(t, r.cluster)
	r.use(Input{Cluster: r.cluster, Topic: "in"})
	return r
}

func (r *rig) use(inputs ...Input) {
	r.log = NewLog(inputs, slog.New(slog.NewTextHandler(&r.lines, nil)))
	r.Cleanup(r.log.Close)
}

func (r *rig) produce(partition int32, values ...string) {
	r.Helper()
	kafkatest.Produce(r, r.producer, "in", partition, values...)
}

func (r *rig) open(partition int32, offset int64) record.InputPartition {
	r.Helper()
	id := record.InputPartition{Partition: partition}
	extent, err := r.log.Locate(r.Context(), id, value.Beginning)
	check(r, err)
	r.log.Open(id, offset, extent.Identity)
	return id
}

// next gives a chunk that stays valid until the test ends.
func (r *rig) next(wanted ...record.InputPartition) *source.Chunk {
	r.Helper()
	c, err := r.log.Next(r.Context(), wanted, kafkatest.Patience)
	if c == nil {
		r.Fatalf("no chunk of %v: %v", wanted, err)
	}
	if c.Release != nil {
		r.Cleanup(c.Release)
	}
	return c
}

// readTo reads a partition up to an offset, and gives the payloads.
func (r *rig) readTo(id record.InputPartition, end int64) (payloads []string) {
	r.Helper()
	for next := int64(-1); next < end; {
		c := r.next(id)
		for _, m := range c.Events.Messages {
			if m.Offset < next || m.Offset >= c.Next {
				r.Fatalf("offset %d after %d, in a chunk that ends at %d", m.Offset, next, c.Next)
			}
			payloads, next = append(payloads, string(m.Payload)), m.Offset+1
		}
		next = c.Next
	}
	return payloads
}

func (r *rig) expect(id record.InputPartition, end int64, want ...string) {
	r.Helper()
	if got := r.readTo(id, end); !slices.Equal(got, want) {
		r.Fatalf("got %d payloads %.200q, want %d %.200q", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

func numbered(n, padding int) []string {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf(`{"n":%d,"pad":"%s%x"}`, i, strings.Repeat("x", padding), random.Uint64())
	}
	return values
}

func TestEveryCodecAndVersion(t *testing.T) {
	values := numbered(5000, 100)
	for _, version := range []string{"0.11.0", "1.1", "2.1", "2.4", "2.7", "3.0", ""} {
		t.Run("version "+version, func(t *testing.T) {
			r := newRig(t, 5)
			r.use(Input{Cluster: kafkatest.Connect(t, kafkaconn.Options{Brokers: r.fake.ListenAddrs(), MaxVersion: version}), Topic: "in"})
			for partition, codec := range []kgo.CompressionCodec{
				kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
			} {
				r.producer = kafkatest.Client(t, r.cluster, kgo.ProducerBatchCompression(codec))
				r.produce(int32(partition), values...)
				r.expect(r.open(int32(partition), 7), 5000, values[7:]...)
			}
		})
	}
}

func TestMessagesCarryTheirRecords(t *testing.T) {
	r := newRig(t, 1)
	r.use(Input{Cluster: r.cluster, Topic: "in", Headers: true})
	check(t, r.producer.ProduceSync(t.Context(),
		&kgo.Record{Topic: "in", Key: []byte("k"), Value: []byte("v"), Timestamp: time.UnixMilli(5000),
			Headers: []kgo.RecordHeader{{Key: "a", Value: []byte("1")}, {Key: "b"}}},
		&kgo.Record{Topic: "in", Key: []byte("gone"), Timestamp: time.UnixMilli(3000)},
		&kgo.Record{Topic: "in", Value: []byte{}, Timestamp: time.UnixMilli(4000)},
	).FirstErr())
	id := r.open(0, 0)
	var got []string
	for len(got) < 3 {
		for _, m := range r.next(id).Events.Messages {
			got = append(got, fmt.Sprintf("%d %d %s=%s %v %v", m.Offset, m.Stamp.Go().Unix(), m.Key, m.Payload, m.Tombstone, m.Headers))
		}
	}
	if want := []string{`0 5 k=v false {"a":"1","b":null}`, "1 3 gone= true {}", "2 4 = false {}"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// lengthDecoder makes a row of each payload's length, after a random pause that shuffles the workers.
type lengthDecoder struct{ err error }

func (d lengthDecoder) Decode(_ context.Context, events *record.Events) error {
	time.Sleep(rand.N(time.Millisecond))
	events.Values = events.Values[:0]
	for i := range events.Messages {
		events.Messages[i].Events = 1
		events.Values = append(events.Values, value.Bigint(int64(len(events.Messages[i].Payload))))
	}
	return d.err
}

func TestTwoInputsOnOneTopicDecodeInOrder(t *testing.T) {
	r := newRig(t, 1)
	values := numbered(20_000, 0)
	r.produce(0, values...)
	input := Input{Cluster: r.cluster, Topic: "in", Width: 1, NewDecoder: func() format.Decoder { return lengthDecoder{} }}
	r.use(input, input)
	r.log.maxWorkers = 8
	partitions, err := r.log.Partitions(t.Context())
	check(t, err)
	next := []int64{0, 100}
	for _, id := range partitions {
		r.log.Open(id, next[id.Input], "")
	}
	for min(next[0], next[1]) < 20_000 {
		c := r.next(partitions...)
		for i, m := range c.Events.Messages {
			if m.Offset != next[c.Partition.Input] || c.Events.Values[i].Bigint() != int64(len(values[m.Offset])) {
				t.Fatalf("lane %v: offset %d with row %v, want offset %d", c.Partition, m.Offset, c.Events.Values[i], next[c.Partition.Input])
			}
			next[c.Partition.Input]++
		}
	}
}

func TestTransactions(t *testing.T) {
	r := newRig(t, 1)
	one, two := kafkatest.Client(t, r.cluster, kgo.TransactionalID("one")), kafkatest.Client(t, r.cluster, kgo.TransactionalID("two"))
	begin := func(client *kgo.Client, text string) {
		check(t, client.BeginTransaction())
		kafkatest.Produce(t, client, "in", 0, text)
	}
	begin(one, "aborted")
	begin(two, "a")
	r.produce(0, "b")
	check(t, one.EndTransaction(t.Context(), kgo.TryAbort))
	begin(one, "c")
	check(t, two.EndTransaction(t.Context(), kgo.TryCommit))
	check(t, one.EndTransaction(t.Context(), kgo.TryCommit))
	begin(one, "open, then aborted")
	id := r.open(0, 0)
	r.expect(id, 7, "a", "b", "c")

	r.log.Open(id, 7, "")
	if c := r.next(id); c.QuietAt != 0 || c.Next != 7 || c.End != 7 {
		t.Fatalf("behind an open transaction: %+v", c)
	}
	r.expectNothingFor(id, 2)
	check(t, one.EndTransaction(t.Context(), kgo.TryAbort))
	r.expect(id, 9)
	if c := r.next(id); c.QuietAt == 0 || c.Next != 9 {
		t.Fatalf("after the abort: %+v", c)
	}
}

// expectNothingFor requires that a partition gives nothing while so many fetches go by.
func (r *rig) expectNothingFor(id record.InputPartition, fetches int) {
	r.Helper()
	check(r, r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1}).Wait(r.Context(), fetches))
	if c, err := r.log.Next(r.Context(), []record.InputPartition{id}, 0); c != nil || err != nil {
		r.Fatalf("want nothing, got %+v, %v", c, err)
	}
}

func TestCompactedTopic(t *testing.T) {
	r := newRig(t, 1)
	check(t, r.fake.CreateTopic("latest", 1, map[string]string{"cleanup.policy": "compact"}))
	r.produceKeyed("latest", "first")
	for i := range 10 {
		check(t, r.producer.ProduceSync(t.Context(),
			&kgo.Record{Topic: "latest", Key: []byte("kept" + strconv.Itoa(i/5)), Value: []byte(strconv.Itoa(i))},
			&kgo.Record{Topic: "latest", Key: []byte("same"), Value: []byte("s")}).FirstErr())
	}
	r.produceKeyed("latest", "last")
	r.fake.Compact()
	r.use(Input{Cluster: r.cluster, Topic: "latest"})
	r.expect(r.open(0, 1), 22, "4", "9", "s", "last")
}

func (r *rig) produceKeyed(topic, text string) {
	check(r, r.producer.ProduceSync(r.Context(), &kgo.Record{Topic: topic, Key: []byte(text), Value: []byte(text)}).FirstErr())
}

func TestQuietIsReplacedAndFollowsRecords(t *testing.T) {
	r := newRig(t, 1)
	before := value.TimeOf(time.Now())
	id := r.open(0, 0)
	if c := r.next(id); c.QuietAt < before || c.QuietAt > value.TimeOf(time.Now()) || c.Next != 0 || c.End != 0 {
		t.Fatalf("an empty lane gave %+v", c)
	}
	r.produce(0, "a")
	check(t, r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1}).Wait(t.Context(), 2))
	if c := r.next(id); len(c.Events.Messages) != 1 || c.QuietAt != 0 {
		t.Fatalf("want the record first, got %+v", c)
	}
	if c := r.next(id); c.QuietAt == 0 || c.Next != 1 {
		t.Fatalf("want quiet at 1, got %+v", c)
	}
}

func TestQuietBesideABusyPartitionIsRationed(t *testing.T) {
	r := newRig(t, 2, kfake.NumBrokers(1))
	busy, quiet := r.open(0, 0), r.open(1, 0)
	var times []value.Time
	for offset := int64(1); len(times) < 4; offset++ {
		r.produce(0, "a")
		r.expect(busy, offset, "a")
		if c, _ := r.log.Next(t.Context(), []record.InputPartition{quiet}, 0); c != nil {
			times = append(times, c.QuietAt)
		}
	}
	for i := 1; i < len(times); i++ {
		if times[i]-times[i-1] < 99*value.Millisecond {
			t.Errorf("quiet at %v", times)
		}
	}
}

func TestHeldBackPartitionsAreBoundedAndBlockNobody(t *testing.T) {
	r := newRig(t, 2, kfake.NumBrokers(1))
	values := numbered(20_000, 1000)
	r.produce(0, values...)
	before := bytesInUse.Load()
	held, wanted := r.open(0, 0), r.open(1, 0)
	for offset := range int64(50) {
		r.produce(1, "a")
		r.expect(wanted, offset+1, "a")
	}
	if used := bytesInUse.Load() - before; used > 8<<20 {
		t.Errorf("a lane that nobody wants holds %d bytes of its 20 MB", used)
	}
	r.expect(held, 20_000, values...)
}

func TestAPartitionDoesNotWaitForAnothersPoll(t *testing.T) {
	r := newRig(t, 2, kfake.NumBrokers(1))
	r.produce(1, "a")
	polling := make(chan struct{})
	r.fake.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.FetchRequest).MaxWaitMillis == int32(longWait.Milliseconds()) {
			r.fake.DropControl()
			close(polling)
			r.fake.SleepControl(func() { <-t.Context().Done() })
		}
		return nil, nil, false
	})
	r.open(0, 0)
	<-polling
	r.expect(r.open(1, 0), 1, "a")
}

func TestLargeBatchesInManyPartitions(t *testing.T) {
	r := newRig(t, 40, kfake.NumBrokers(1))
	large := strings.Repeat("x", 900_000)
	var partitions []record.InputPartition
	for partition := range int32(40) {
		r.produce(partition, large, "small")
		partitions = append(partitions, r.open(partition, 0))
	}
	for _, id := range slices.Backward(partitions) {
		r.expect(id, 2, large, "small")
	}
}

func TestLocate(t *testing.T) {
	r := newRig(t, 1)
	for second := range int64(5) {
		check(t, r.producer.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Timestamp: time.Unix(100+second, 0)}).FirstErr())
	}
	expect := func(from value.Time, start int64, trimmed bool) {
		t.Helper()
		got, err := r.log.Locate(t.Context(), record.InputPartition{}, from)
		if want := (source.Extent{Identity: identityOf(r.fake.TopicInfo("in").TopicID), Start: start, End: 5, Trimmed: trimmed}); got != want || err != nil {
			t.Errorf("from %v: got %+v, %v; want %+v", from, got, err, want)
		}
	}
	expect(value.Beginning, 0, false)
	expect(value.UnixMilli(101_500), 2, false)
	expect(value.UnixMilli(200_000), 5, false)
	check(t, r.fake.DeleteRecords("in", 0, 2))
	expect(value.Beginning, 2, true)
	expect(value.UnixMilli(102_000), 2, true)
	expect(value.UnixMilli(102_001), 3, false)
}

func TestPartitionsSeeNewPartitionsInOneRequest(t *testing.T) {
	r := newRig(t, 1)
	_, err := r.cluster.Admin().CreatePartitions(t.Context(), 1, "in")
	check(t, err)
	asked := r.fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: "in", Observe: true, Count: -1})
	partitions, err := r.log.Partitions(t.Context())
	if err != nil || !slices.Equal(partitions, []record.InputPartition{{Partition: 0}, {Partition: 1}}) || asked.Hits() != 1 {
		t.Errorf("got %v, %v, in %d requests", partitions, err, asked.Hits())
	}
}
