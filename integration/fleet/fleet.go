// Package fleet drives variations of the example job for integration tests: it produces seeded telemetry,
// starts instances, and works out for itself what they must write.
package fleet

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"tidemark/integration/testbed"
)

// Query is the example job's.
const Query = `SELECT deviceId, System.Timestamp() AS windowEnd, COUNT(*) AS n, AVG(temperature) AS mean
INTO stats FROM telemetry TIMESTAMP BY ts
WHERE deviceId IS NOT NULL
GROUP BY deviceId, TumblingWindow(second, 10)`

// RankedQuery gives the same rows through a global step, which ranks each window's devices and keeps them all.
const RankedQuery = `SELECT deviceId, windowEnd, n, mean INTO stats FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY windowEnd ORDER BY n DESC, deviceId) AS place FROM (
    SELECT deviceId, System.Timestamp() AS windowEnd, COUNT(*) AS n, AVG(temperature) AS mean FROM telemetry TIMESTAMP BY ts
    WHERE deviceId IS NOT NULL GROUP BY deviceId, TumblingWindow(second, 10)))
WHERE place <= 100`

// Settings varies the job. The zero value is the Whole shape, reading history from 4 partitions.
type Settings struct {
	Name    string // in place of one made from the test's
	Brokers string // in place of the broker's own address
	Cluster string // further kafka settings, each after a comma
	Redis   string // the YAML of the redis setting
	Input   string // further settings of the input, each after a comma
	Output  string // the YAML of the stats output; NAME stands for the job's name here and in Top
	Late    string // late_arrival; none by default
	Top     string // further top-level settings
	Query   string

	SessionTimeout string // 6s by default, the least that brokers allow

	// Appends adds the same rows as a Redis stream and as a topic, which Check then expects once each.
	Appends bool
	// Stragglers makes Load hold one event in a hundred back for half a minute of event time.
	Stragglers bool
	// Keyed keeps each device in one partition.
	Keyed         bool
	TopicSettings []string
}

// Job is one job with its topic. Both have the test's name, as does the prefix of its results.
type Job struct {
	Name, File string
	Kafka      *testbed.Kafka
	Redis      redis.UniversalClient
	Settings   Settings

	t testing.TB
	telemetry
}

// New makes the topic and the job file, on the shared broker and a Redis of the test's own.
func New(t testing.TB, settings Settings) (*Job, *testbed.Redis) {
	server := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	settings.Redis = fmt.Sprintf("{url: %q}", server.URL())
	return On(t, testbed.SharedKafka(t), server.Client, settings), server
}

// On is New on the given servers. Settings.Redis must name the one that client reaches.
func On(t testing.TB, kafka *testbed.Kafka, client redis.UniversalClient, settings Settings) *Job {
	name := cmp.Or(settings.Name, regexp.MustCompile(`\W+`).ReplaceAllString(t.Name(), "-")+fmt.Sprint("-", time.Now().UnixMilli()%100_000))
	j := &Job{
		Name: name, File: filepath.Join(t.TempDir(), "job.yaml"), Kafka: kafka, Redis: client, Settings: settings,
		t: t, telemetry: newTelemetry(),
	}
	testbed.Check(t, kafka.CreateTopic(t.Context(), name, j.partitions, settings.TopicSettings...))
	if settings.Appends {
		testbed.Check(t, kafka.CreateTopic(t.Context(), name+"-out", 2))
	}
	j.Save()
	return j
}

// Save writes the job file from Settings.
func (j *Job) Save() {
	s := &j.Settings
	query, outputs := cmp.Or(s.Query, Query), ""
	if s.Appends {
		query = "WITH windows AS (" + strings.Replace(query, "INTO stats ", "", 1) + ")"
		for _, output := range []string{"stats", "feed", "copy"} {
			query += "\nSELECT deviceId, windowEnd, n, mean INTO " + output + " FROM windows"
		}
		outputs = "  feed: {redis: {type: stream, prefix: NAME-feed}}\n  copy: {kafka: {topic: NAME-out, key: deviceId}}\n"
	}
	text := fmt.Sprintf(`name: NAME
kafka: {brokers: %q, session_timeout: %s%s}
redis: %s
checkpoint_interval: 2s
inputs:
  telemetry: {topic: NAME%s}
event_ordering: {out_of_order: 5s, late_arrival: %s}
outputs:
  stats: %s
%s%s
query: |
  %s
`, cmp.Or(s.Brokers, j.Kafka.Addr), cmp.Or(s.SessionTimeout, "6s"), s.Cluster, s.Redis, s.Input, cmp.Or(s.Late, "none"),
		cmp.Or(s.Output, "{redis: {prefix: NAME, id: [deviceId, windowEnd], ttl: 24h}}"), outputs, s.Top, strings.ReplaceAll(query, "\n", "\n  "))
	testbed.Check(j.t, os.WriteFile(j.File, []byte(strings.ReplaceAll(text, "NAME", j.Name)), 0o600))
}

// Start starts an instance.
func (j *Job) Start(flags ...string) *testbed.Process {
	return testbed.Processor(j.t, nil, append([]string{"run", j.File, "--listen", "127.0.0.1:0"}, flags...)...)
}

// Command runs a command on the job file, and gives all that it printed and its exit code.
func (j *Job) Command(command string, flags ...string) (string, int) {
	p := testbed.Processor(j.t, nil, append([]string{command, j.File}, flags...)...)
	code := j.Exit(p)
	return p.Stdout() + p.Log(), code
}

func (j *Job) patience() (context.Context, context.CancelFunc) {
	return context.WithTimeout(j.t.Context(), 3*time.Minute)
}

// Exit waits for a process to end, and gives its exit code.
func (j *Job) Exit(p *testbed.Process) int {
	j.t.Helper()
	ctx, cancel := j.patience()
	defer cancel()
	state, err := p.Wait(ctx)
	testbed.Check(j.t, err)
	return state.ExitCode()
}

// Stop sends SIGTERM and expects a clean exit.
func (j *Job) Stop(p *testbed.Process) {
	j.t.Helper()
	testbed.Check(j.t, p.Signal(syscall.SIGTERM))
	if code := j.Exit(p); code != 0 {
		j.t.Fatalf("exit code %d after SIGTERM", code)
	}
}

// Refusal expects a process to stop with one error that holds each of the texts.
func (j *Job) Refusal(p *testbed.Process, texts ...string) {
	j.t.Helper()
	code := j.Exit(p)
	_, message, _ := strings.Cut("\n"+p.Log(), "\nerror: ")
	for _, text := range texts {
		if code != 1 || !strings.Contains(message, text) {
			j.t.Fatalf("want exit code 1 and an error with %q, got %d and %q", text, code, message)
		}
	}
}

// Logged waits until a process has logged the text.
func (j *Job) Logged(p *testbed.Process, text string) {
	j.t.Helper()
	ctx, cancel := j.patience()
	defer cancel()
	testbed.Check(j.t, p.WaitForLog(ctx, text))
}
