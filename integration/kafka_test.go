package integration

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
	"tidemark/internal/assign"
	"tidemark/internal/credential"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/kafkaconn/kafkatest"
	"tidemark/internal/record"
	"tidemark/internal/sink"
	kafkasink "tidemark/internal/sink/kafka"
	"tidemark/internal/source/kafka"
	"tidemark/internal/value"
)

// TestKafkaClients checks the Kafka packages, without the binary, on what the fake broker cannot show.
func TestKafkaClients(t *testing.T) {
	broker := testbed.Start(t, testbed.StartKafka, testbed.KafkaOptions{Secured: true})
	for name, test := range map[string]func(kafkaRig){
		"listeners":       kafkaRig.listeners,
		"append time":     kafkaRig.appendTime,
		"transactions":    kafkaRig.transactions,
		"trimmed log":     kafkaRig.trimmedLog,
		"recreated topic": kafkaRig.recreatedTopic,
		"takeover":        kafkaRig.takeover,
		"foreign group":   kafkaRig.foreignGroup,
		"restart":         kafkaRig.restart,
		"lost replies":    kafkaRig.lostReplies,
	} {
		t.Run(name, func(t *testing.T) {
			cluster := kafkatest.Connect(t, kafkaconn.Options{Brokers: []string{broker.Addr}})
			test(kafkaRig{t, broker, cluster, strings.ReplaceAll(name, " ", "-")})
		})
	}
}

// kafkaRig is one test's view of the broker. Its topic and group are both called name.
type kafkaRig struct {
	*testing.T
	broker  *testbed.Kafka
	cluster *kafkaconn.Cluster
	name    string
}

func (r kafkaRig) create(settings ...string) {
	testbed.Check(r, r.broker.CreateTopic(r.Context(), r.name, 1, settings...))
}

func (r kafkaRig) open(cluster *kafkaconn.Cluster, offset int64) *kafka.Log {
	log := kafka.NewLog([]kafka.Input{{Cluster: cluster, Topic: r.name}}, kafkatest.Silent)
	r.Cleanup(log.Close)
	extent, err := log.Locate(r.Context(), record.InputPartition{}, value.Beginning)
	testbed.Check(r, err)
	log.Open(record.InputPartition{}, offset, extent.Identity)
	return log
}

// read gives the messages up to the first quiet chunk that is newer than the call.
func (r kafkaRig) read(log *kafka.Log) (messages []record.Message, err error) {
	for since := value.TimeOf(time.Now()); ; {
		chunk, err := log.Next(r.Context(), []record.InputPartition{{}}, 2*time.Minute)
		if chunk == nil {
			return messages, errors.Join(err, errors.New("no chunk"))
		}
		if messages = append(messages, chunk.Events.Messages...); chunk.QuietAt > since {
			return messages, nil
		}
	}
}

func (r kafkaRig) expect(log *kafka.Log, want ...string) []record.Message {
	r.Helper()
	messages, err := r.read(log)
	testbed.Check(r, err)
	var got []string
	for _, message := range messages {
		got = append(got, string(message.Payload))
	}
	if !slices.Equal(got, want) {
		r.Fatalf("read %.100q, want %.100q", got, want)
	}
	return messages
}

func (r kafkaRig) listeners() {
	r.create()
	kafkatest.Produce(r, r.broker.Client, r.name, 0, "a")
	secure := r.broker.Secure
	trust := &credential.TLS{CAFile: secure.CAFile}
	login := func(mechanism string, password credential.Secret) *kafkaconn.SASL {
		return &kafkaconn.SASL{Mechanism: mechanism, Username: testbed.User, Password: password}
	}
	bearer := func(life time.Duration) *kafkaconn.SASL {
		path := filepath.Join(r.TempDir(), "token")
		testbed.Check(r, os.WriteFile(path, []byte(testbed.OAuthToken(time.Now().Add(life))), 0o600))
		return &kafkaconn.SASL{Mechanism: "oauthbearer", TokenFile: path}
	}
	for _, test := range []struct {
		address string
		tls     *credential.TLS
		sasl    *kafkaconn.SASL
		refusal string
	}{
		{secure.TLS, trust, nil, ""},
		{secure.MutualTLS, &credential.TLS{CAFile: secure.CAFile, CertFile: secure.CertFile, KeyFile: secure.KeyFile}, nil, ""},
		{secure.SASLPlaintext, nil, login("plain", testbed.Password), ""},
		{secure.SASL, trust, login("scram-sha-256", testbed.Password), ""},
		{secure.SASL, trust, login("scram-sha-512", testbed.Password), ""},
		{secure.SASL, trust, bearer(time.Hour), ""},
		{secure.TLS, nil, nil, "speaks TLS"},
		{r.broker.Addr, trust, nil, "does not speak TLS"},
		{secure.TLS, &credential.TLS{}, nil, "cannot trust"},
		{secure.MutualTLS, trust, nil, "client certificate"},
		{secure.SASL, trust, nil, "add sasl"},
		{secure.SASL, nil, login("plain", testbed.Password), "speaks TLS"},
		{secure.TLS, trust, login("plain", testbed.Password), "takes no SASL"},
		{secure.SASL, trust, login("plain", testbed.Password+"!"), "refused the credentials"},
		{secure.SASL, trust, login("scram-sha-256", testbed.Password+"!"), "refused the credentials"},
		{secure.SASL, trust, login("scram-sha-512", testbed.Password+"!"), "refused the credentials"},
		{secure.SASL, trust, bearer(-time.Hour), "refused the OAuth token"},
	} {
		cfg := kafkaconn.Options{Brokers: []string{test.address}, TLS: test.tls, SASL: test.sasl}
		if test.refusal == "" {
			r.expect(r.open(kafkatest.Connect(r, cfg), 0), "a")
			continue
		}
		_, err := kafkaconn.Connect(r.Context(), cfg, kafkatest.Silent)
		if kafkatest.WantPermanent(r, err, test.refusal); strings.Contains(err.Error(), testbed.Password) {
			r.Errorf("%q holds the password", err)
		}
	}
}

// appendTime also has the broker do the compressing, so that each codec is read as Java writes it.
func (r kafkaRig) appendTime() {
	capped := kafkatest.Connect(r, kafkaconn.Options{Brokers: []string{r.broker.Addr}, MaxVersion: "2.1"})
	long := strings.Repeat("several blocks ", 20_000)
	for _, codec := range []string{"uncompressed", "gzip", "snappy", "lz4", "zstd"} {
		r.name = "append-time-" + codec
		r.create("message.timestamp.type=LogAppendTime", "compression.type="+codec)
		before := value.TimeOf(time.Now()) - value.Second
		if err := r.broker.Produce(r.Context(), &kgo.Record{Topic: r.name, Value: []byte(long), Timestamp: time.Unix(1, 0)}); err != nil {
			r.Errorf("%s: %v", codec, err)
			continue
		}
		if message := r.expect(r.open(capped, 0), long)[0]; !message.BrokerStamped || message.Stamp < before {
			r.Errorf("%s: stamped %v; by the broker: %v", codec, message.Stamp, message.BrokerStamped)
		}
	}
}

func (r kafkaRig) sink(cluster *kafkaconn.Cluster) sink.Sink {
	s, err := kafkasink.New(cluster, "out", kafkasink.Options{Topic: r.name}, sink.Writer{Run: r.name, Task: "p0", Generation: 1})
	testbed.Check(r, err)
	r.Cleanup(s.Close)
	return s
}

// writeCount writes the rows {"n":from} to {"n":to-1}, each at that position.
func writeCount(ctx context.Context, s sink.Sink, from, to int64) error {
	results := &record.Results{Names: []string{"n"}, Rows: record.Batch{Width: 1}, First: uint64(from)}
	for n := from; n < to; n++ {
		results.Rows.Append([]value.Value{value.Bigint(n)}, record.RowOrder{})
		results.Versions = append(results.Versions, record.ResultVersion{Finality: record.Complete})
	}
	_, err := s.Write(ctx, results, true)
	return err
}

func (r kafkaRig) expectCount(log *kafka.Log, from, to int) {
	r.Helper()
	var want []string
	for n := from; n < to; n++ {
		want = append(want, fmt.Sprintf(`{"n":%d}`, n))
	}
	r.expect(log, want...)
}

func (r kafkaRig) transactions() {
	r.create()
	old, next := r.sink(r.cluster), r.sink(r.cluster)
	testbed.Check(r, writeCount(r.Context(), old, 0, 3))
	testbed.Check(r, next.Verify(r.Context()))
	if err := writeCount(r.Context(), old, 3, 9); !errors.Is(err, sink.ErrRolledBack) {
		r.Fatalf("the zombie got %v", err)
	}
	other := kafkatest.Client(r, r.cluster, kgo.TransactionalID("other"))
	testbed.Check(r, other.BeginTransaction())
	kafkatest.Produce(r, other, r.name, 0, "aborted")
	testbed.Check(r, writeCount(r.Context(), next, 1, 5))
	testbed.Check(r, other.EndTransaction(r.Context(), kgo.TryAbort))
	capped := r.sink(kafkatest.Connect(r, kafkaconn.Options{Brokers: []string{r.broker.Addr}, MaxVersion: "2.1"}))
	for n := range int64(8) {
		testbed.Check(r, writeCount(r.Context(), capped, n, n+1))
	}
	r.expectCount(r.open(r.cluster, 0), 0, 8)
}

func (r kafkaRig) lostReplies() {
	r.create()
	s := r.sink(kafkatest.Connect(r, kafkaconn.Options{Brokers: []string{r.broker.Proxy.Addr}}))
	testbed.Check(r, writeCount(r.Context(), s, 0, 2))
	testbed.Check(r, r.broker.Proxy.LoseReplies())
	ctx, cancel := context.WithTimeout(r.Context(), time.Second)
	defer cancel()
	if writeCount(ctx, s, 2, 4) == nil {
		r.Error("a write with no reply succeeded")
	}
	testbed.Check(r, r.broker.Proxy.Heal())
	testbed.Eventually(r, func() error { return writeCount(r.Context(), s, 2, 4) })
	r.expectCount(r.open(r.cluster, 0), 0, 4)
}

func (r kafkaRig) restart() {
	r.create()
	s, log := r.sink(r.cluster), r.open(r.cluster, 0)
	testbed.Check(r, writeCount(r.Context(), s, 0, 2))
	r.expectCount(log, 0, 2)
	testbed.Check(r, r.broker.Restart(r.Context()))
	back := time.Now()
	testbed.Eventually(r, func() error { return writeCount(r.Context(), s, 0, 4) })
	r.Logf("written %v after the broker answered again", time.Since(back).Round(time.Millisecond))
	r.expectCount(log, 2, 4)
	r.Logf("read %v after", time.Since(back).Round(time.Millisecond))
}

func (r kafkaRig) trimmedLog() {
	r.create()
	kafkatest.Produce(r, r.broker.Client, r.name, 0, "a", "b", "c")
	ends, err := r.broker.Admin.ListEndOffsets(r.Context(), r.name)
	testbed.Check(r, err)
	_, err = r.broker.Admin.DeleteRecords(r.Context(), ends.Offsets())
	testbed.Check(r, err)
	r.expect(r.open(r.cluster, 3))
	_, err = r.read(r.open(r.cluster, 1))
	kafkatest.WantPermanent(r, err, "now starts at offset 3")
	_, err = r.read(r.open(r.cluster, 4))
	kafkatest.WantPermanent(r, err, "now ends at 3")
}

func (r kafkaRig) recreatedTopic() {
	testbed.Check(r, r.cluster.EnsureTopic(r.Context(), r.name, 1))
	log := r.open(r.cluster, 0)
	_, err := r.broker.Admin.DeleteTopic(r.Context(), r.name)
	testbed.Check(r, err)
	testbed.Eventually(r, func() error { return r.cluster.EnsureTopic(r.Context(), r.name, 1) })
	_, err = r.read(log)
	kafkatest.WantPermanent(r, err, "recreated")
}

// join makes a member of a group with one task, and tells of each time that it gets it.
func (r kafkaRig) join(address string) (*assign.Group, <-chan string) {
	assigned := make(chan string, 16)
	group, err := assign.Join(r.Context(), kafkatest.Connect(r, kafkaconn.Options{Brokers: []string{address}}), assign.Config{
		Name: r.name, Topics: []string{r.name}, Log: kafkatest.Silent,
		TaskOf:   func(string, int32) string { return "all" },
		Assigned: func(task string) { assigned <- task },
		Revoked:  func(string, bool) {},
	})
	testbed.Check(r, err)
	r.Cleanup(group.Leave)
	return group, assigned
}

func (r kafkaRig) awaitJoined(group *assign.Group) {
	testbed.Eventually(r, func() error {
		if !group.Joined() {
			return errors.New("not joined")
		}
		return nil
	})
}

func (r kafkaRig) awaitTask(group *assign.Group, assigned <-chan string, after string) {
	start := time.Now()
	select {
	case task := <-assigned:
		r.Logf("the task came %v after %s", time.Since(start).Round(time.Millisecond), after)
		testbed.Eventually(r, func() error { return group.Confirm(r.Context(), task) })
	case <-time.After(time.Minute):
		r.Fatalf("no task after %s", after)
	}
}

func (r kafkaRig) takeover() {
	r.create()
	first, firstTask := r.join(r.broker.Proxy.Addr)
	r.awaitTask(first, firstTask, "joining")
	second, secondTask := r.join(r.broker.Addr)
	r.awaitJoined(second)
	r.broker.Proxy.Cut()
	r.awaitTask(second, secondTask, "its owner was cut off")
	testbed.Check(r, r.broker.Proxy.Heal())
	if first.Confirm(r.Context(), "all") == nil {
		r.Error("the old owner is confirmed")
	}
	testbed.Eventually(r, func() error { return first.Commit(r.Context(), map[string]map[int32]int64{r.name: {0: 0}}) })
	r.awaitJoined(first)
	second.Leave()
	r.awaitTask(first, firstTask, "its owner left")
}

// foreignGroup meets a consumer on the protocol that lets the broker assign, which admits any member.
func (r kafkaRig) foreignGroup() {
	r.create()
	kafkatest.Produce(r, r.broker.Client, r.name, 0, "a")
	foreign := kafkatest.Client(r, r.cluster, kgo.ConsumerGroup(r.name), kgo.ConsumeTopics(r.name), kgo.ServerSideBalancer())
	testbed.Check(r, foreign.PollFetches(r.Context()).Err())
	group, _ := r.join(r.broker.Addr)
	select {
	case err := <-group.Failed():
		kafkatest.WantPermanent(r, err, "another application")
	case <-time.After(time.Minute):
		r.Error("the job shares the group")
	}
}
