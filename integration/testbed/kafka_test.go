package testbed

import (
	"context"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func TestMain(m *testing.M) { Main(m) }

func newClient(t *testing.T, addr string, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addr))...)
	Check(t, err)
	t.Cleanup(client.Close)
	return client
}

// expectValues reads the topic's committed records in a group.
func expectValues(t *testing.T, addr, topic string, want ...string) {
	t.Helper()
	client := newClient(t, addr, kgo.ConsumeTopics(topic), kgo.ConsumerGroup(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var got []string
	for len(got) < len(want) && ctx.Err() == nil {
		client.PollFetches(ctx).EachRecord(func(record *kgo.Record) { got = append(got, string(record.Value)) })
	}
	if !slices.Equal(got, want) {
		t.Fatalf("read %q, want %q", got, want)
	}
}

func TestKafkaHidesAbortedTransactions(t *testing.T) {
	kafka, ctx := SharedKafka(t), t.Context()
	Check(t, kafka.CreateTopic(ctx, "transactions", 1))
	producer := newClient(t, kafka.Addr, kgo.TransactionalID("producer"), kgo.DefaultProduceTopic("transactions"))
	for _, value := range []string{"aborted", "committed"} {
		Check(t, producer.BeginTransaction())
		Check(t, producer.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
		Check(t, producer.EndTransaction(ctx, value == "committed"))
	}
	expectValues(t, kafka.Addr, "transactions", "committed")
}

func TestKafkaAcceptsEveryCompression(t *testing.T) {
	kafka, text := SharedKafka(t), strings.Repeat("compressible ", 100)
	Check(t, kafka.CreateTopic(t.Context(), "compressed", 1))
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		producer := newClient(t, kafka.Addr, kgo.ProducerBatchCompression(codec), kgo.DefaultProduceTopic("compressed"))
		Check(t, producer.ProduceSync(t.Context(), kgo.StringRecord(text)).FirstErr())
	}
	expectValues(t, kafka.Addr, "compressed", text, text, text, text)
}

func TestKcatProducesLines(t *testing.T) {
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Skip(err)
	}
	kafka := SharedKafka(t)
	Check(t, kafka.CreateTopic(t.Context(), "lines", 2, "message.timestamp.type=LogAppendTime"))
	Check(t, kafka.Kcat(t.Context(), "lines", 1, []byte("a\nb\n")))
	expectValues(t, kafka.Addr, "lines", "a", "b")
}

func TestKafkaKeepsDataAcrossRestart(t *testing.T) {
	kafka, ctx := SharedKafka(t), t.Context()
	Check(t, kafka.CreateTopic(ctx, "kept", 1))
	Check(t, kafka.Produce(ctx, &kgo.Record{Topic: "kept", Value: []byte("before")}))
	Check(t, kafka.Restart(ctx))
	Check(t, kafka.Produce(ctx, &kgo.Record{Topic: "kept", Value: []byte("after")}))
	expectValues(t, kafka.Addr, "kept", "before", "after")
}

func TestKafkaClientsCannotBypassTheProxy(t *testing.T) {
	Check(t, CheckDocker())
	kafka, ctx := SharedKafka(t), t.Context()
	Check(t, kafka.CreateTopic(ctx, "proxied", 1))
	client := newClient(t, kafka.Proxy.Addr, kgo.DefaultProduceTopic("proxied"))
	Check(t, client.ProduceSync(ctx, kgo.StringRecord("a")).FirstErr())
	kafka.Proxy.Cut()
	if client.Ping(ctx) == nil {
		t.Error("the client reached the broker through a cut proxy")
	}
	Check(t, kafka.Proxy.Heal())
	expectValues(t, kafka.Proxy.Addr, "proxied", "a")
}

func TestSecuredKafkaAdmitsOnlyTheRightCredentials(t *testing.T) {
	secure := Start(t, StartKafka, KafkaOptions{Secured: true}).Secure
	identified, err := secure.ClientConfig()
	Check(t, err)
	anonymous := identified.Clone()
	anonymous.Certificates = nil
	expect := func(name string, admitted bool, addr string, options ...kgo.Opt) {
		if err := newClient(t, addr, options...).Ping(t.Context()); (err == nil) != admitted {
			t.Errorf("%s: admitted should be %v, got error %v", name, admitted, err)
		}
	}
	expect("TLS", true, secure.TLS, kgo.DialTLSConfig(anonymous))
	expect("TLS, unknown authority", false, secure.TLS, kgo.DialTLS())
	expect("mutual TLS", true, secure.MutualTLS, kgo.DialTLSConfig(identified))
	expect("mutual TLS, no certificate", false, secure.MutualTLS, kgo.DialTLSConfig(anonymous))
	for admitted, mechanisms := range map[bool][]sasl.Mechanism{
		true:  logins(Password, time.Now().Add(time.Hour)),
		false: logins("wrong", time.Now().Add(-time.Hour)),
	} {
		for _, mechanism := range mechanisms {
			expect(mechanism.Name()+" over TLS", admitted, secure.SASL, kgo.SASL(mechanism), kgo.DialTLSConfig(anonymous))
			expect(mechanism.Name(), admitted, secure.SASLPlaintext, kgo.SASL(mechanism))
		}
	}
}

func logins(password string, expires time.Time) []sasl.Mechanism {
	return []sasl.Mechanism{
		plain.Auth{User: User, Pass: password}.AsMechanism(),
		scram.Auth{User: User, Pass: password}.AsSha256Mechanism(),
		scram.Auth{User: User, Pass: password}.AsSha512Mechanism(),
		oauth.Auth{Token: OAuthToken(expires)}.AsMechanism(),
	}
}
