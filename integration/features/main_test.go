// Package features runs what a real job brings through the built binary, from Kafka to Redis: imported
// definitions, formats, scripts, reference data, secured servers and each kind of output.
package features

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/fleet"
	"tidemark/integration/testbed"
)

var (
	sharedRedis      *testbed.Redis
	startSharedRedis = sync.OnceValue(func() (err error) {
		sharedRedis, err = testbed.StartRedis(context.Background(), testbed.RedisOptions{})
		return err
	})
)

func TestMain(m *testing.M) {
	testbed.Main(m)
	if sharedRedis != nil {
		if err := sharedRedis.Close(); err != nil {
			log.Fatal(err)
		}
	}
}

type fields = map[string]string

// scenario is a job whose file the test writes. In every text that it is given, NAME stands for the job's name,
// which keeps tests apart on the shared servers. Its input is the one partition of the topic NAME-in.
type scenario struct {
	*fleet.Job
	t *testing.T
	// kafka and redis are the values of those settings.
	kafka, redis string
}

// newScenario also makes the test parallel.
func newScenario(t *testing.T) *scenario {
	t.Parallel()
	testbed.Check(t, startSharedRedis())
	return scenarioOn(t, testbed.SharedKafka(t), sharedRedis)
}

func scenarioOn(t *testing.T, kafka *testbed.Kafka, redis *testbed.Redis) *scenario {
	s := &scenario{
		Job: fleet.On(t, kafka, redis.Client, fleet.Settings{}), t: t,
		kafka: fmt.Sprintf("{brokers: %q, session_timeout: 6s}", kafka.Addr), redis: redis.URL(),
	}
	s.createTopic("NAME-in")
	return s
}

func (s *scenario) named(text string) string { return strings.ReplaceAll(text, "NAME", s.Name) }

func (s *scenario) must(err error) {
	s.t.Helper()
	testbed.Check(s.t, err)
}

func (s *scenario) createTopic(topic string) {
	s.must(s.Kafka.CreateTopic(s.t.Context(), s.named(topic), 1))
}

func (s *scenario) path(name string) string { return filepath.Join(filepath.Dir(s.File), name) }

// write puts a file beside the job file, in one step.
func (s *scenario) write(name, text string) {
	s.must(os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	s.must(os.WriteFile(s.path("partial"), []byte(s.named(text)), 0o600))
	s.must(os.Rename(s.path("partial"), s.path(name)))
}

// define writes the job file, given all but its name and servers.
func (s *scenario) define(rest string) {
	s.write("job.yaml", fmt.Sprintf("name: NAME\nkafka: %s\nredis: %s\n%s\n", s.kafka, s.redis, rest))
}

// copying defines a job that upserts the columns of each event under its id.
func (s *scenario) copying(inputSettings, columns string) {
	s.define(fmt.Sprintf(`inputs: {events: {topic: NAME-in, %s}}
outputs: {output: {redis: {prefix: NAME, id: id}}}
query: |
  SELECT %s FROM events`, inputSettings, columns))
}

func (s *scenario) send(payloads ...string) { s.sendTo("NAME-in", payloads...) }

func (s *scenario) sendTo(topic string, payloads ...string) {
	for _, payload := range payloads {
		s.Produce(&kgo.Record{Topic: s.named(topic), Value: []byte(payload)})
	}
}

// succeed runs the processor to its end, and expects exit code 0.
func (s *scenario) succeed(env []string, args ...string) *testbed.Process {
	s.t.Helper()
	process := testbed.Processor(s.t, env, args...)
	if code := s.Exit(process); code != 0 {
		s.t.Fatalf("%q: exit code %d\n%s", args, code, process.Stdout())
	}
	return process
}

func (s *scenario) runToEnd(env ...string) *testbed.Process {
	s.t.Helper()
	return s.succeed(env, "run", s.File, "--until-end", "--listen", "127.0.0.1:0")
}

// documents reads the columns of the hashes under the prefix NAME, by id.
func (s *scenario) documents() testbed.Hashes {
	hashes, err := testbed.ReadHashes(s.t.Context(), s.Redis, s.Name+":")
	s.must(err)
	byID := testbed.Hashes{}
	for key, columns := range hashes.Columns() {
		byID[strings.TrimPrefix(key, s.Name+":")] = columns
	}
	return byID
}

func (s *scenario) awaitDocuments(want testbed.Hashes) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error { return difference(s.documents(), want) })
}

// deleteDocuments removes results, so that those which come back are known to be the work of a replay.
func (s *scenario) deleteDocuments() {
	for id := range s.documents() {
		s.must(s.Redis.Del(s.t.Context(), s.Name+":"+id).Err())
	}
}

// awaitCheckpoint waits for one that covers so many records. Offsets are committed after it is saved.
func (s *scenario) awaitCheckpoint(records int64) {
	testbed.Eventually(s.t, func() error {
		offsets, err := s.Kafka.Admin.FetchOffsets(s.t.Context(), s.Name)
		if committed, _ := offsets.Lookup(s.Name+"-in", 0); committed.At != records {
			return errors.Join(fmt.Errorf("offset %d is committed", committed.At), err)
		}
		return nil
	})
}

func (s *scenario) stream(key string) []fields {
	entries, err := s.Stream(s.named(key))
	s.must(err)
	return entries
}

// expectLetters expects a dead letter for each text, which its reason and detail hold.
func (s *scenario) expectLetters(texts ...string) {
	s.t.Helper()
	letters := s.stream("tidemark:NAME:dead-letters")
	if len(letters) != len(texts) {
		s.t.Fatalf("want %d dead letters, got %.2000s", len(texts), fmt.Sprint(letters))
	}
	for i, letter := range letters {
		contains(s.t, letter["reason"]+": "+letter["detail"], texts[i])
	}
}

// consume reads so many committed records from the start of a topic.
func (s *scenario) consume(broker, topic string, count int) (records []*kgo.Record) {
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumeTopics(s.named(topic)), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	s.must(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	for len(records) < count {
		fetches := client.PollFetches(ctx)
		s.must(fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

func difference[T any](got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("\n got %v\nwant %v", got, want)
	}
	return nil
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if err := difference(got, want); err != nil {
		t.Error(err)
	}
}

func contains(t *testing.T, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("no %q in:\n%s", part, text)
	}
}
