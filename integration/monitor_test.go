package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

const watchedOrdering = "event_ordering: {out_of_order: 1s, late_arrival: 2s}\n"

// watchedJob counts each device's events by the second, in a task for each of two partitions.
type watchedJob struct {
	t          *testing.T
	kafka      *testbed.Kafka
	redis      *testbed.Redis
	name, path string
}

func newWatchedJob(t *testing.T, name, ordering string) *watchedJob {
	j := &watchedJob{t, testbed.SharedKafka(t), testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{}), name, filepath.Join(t.TempDir(), "job.yaml")}
	testbed.Check(t, j.kafka.CreateTopic(t.Context(), name, 2))
	testbed.Check(t, os.WriteFile(j.path, fmt.Appendf(nil, `name: %[1]s
kafka: {brokers: "%[2]s"}
redis: {url: "redis://%[3]s"}
inputs: {events: {topic: %[1]s, partition_key: device}}
outputs: {counts: {redis: {prefix: counts, id: [device]}}}
query: SELECT device, COUNT(*) AS n INTO counts FROM events TIMESTAMP BY ts GROUP BY device, TumblingWindow(second, 1)
%[4]s`, name, j.kafka.Addr, j.redis.Proxy.Addr, ordering), 0o600))
	return j
}

// send writes events that are stamped, and arrive, now. Device is JSON.
func (j *watchedJob) send(partition int32, device string, count int) {
	now := time.Now()
	var records []*kgo.Record
	for range count {
		records = append(records, j.record(partition, device, now, now))
	}
	testbed.Check(j.t, j.kafka.Produce(j.t.Context(), records...))
}

func (j *watchedJob) record(partition int32, device string, stamp, arrival time.Time) *kgo.Record {
	event := fmt.Appendf(nil, `{"device":%s,"ts":%q}`, device, stamp.UTC().Format(time.RFC3339Nano))
	return &kgo.Record{Topic: j.name, Partition: partition, Timestamp: arrival, Value: event}
}

func (j *watchedJob) sendBytes(payload string) {
	testbed.Check(j.t, j.kafka.Produce(j.t.Context(), &kgo.Record{Topic: j.name, Value: []byte(payload)}))
}

// command runs the processor to its end, and gives what it printed.
func (j *watchedJob) command(args ...string) string {
	j.t.Helper()
	process := testbed.Processor(j.t, nil, args...)
	if state, err := process.Wait(j.t.Context()); err != nil || !state.Success() {
		j.t.Fatalf("%v: %v %v", args, state, err)
	}
	return process.Stdout()
}

type watchedInstance struct {
	*testbed.Process
	t       *testing.T
	address string
}

func startWatched(t *testing.T, env []string, args ...string) watchedInstance {
	address := testbed.FreeAddr()
	in := watchedInstance{testbed.Processor(t, env, append(args, "--listen", address)...), t, address}
	in.awaitText("/readyz", "ready\n")
	return in
}

func (in watchedInstance) get(path string) (string, error) {
	response, err := http.Get("http://" + in.address + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return string(body), err
}

func (in watchedInstance) awaitText(path, want string) {
	in.t.Helper()
	testbed.Eventually(in.t, func() error {
		body, err := in.get(path)
		if err == nil && !strings.Contains(body, want) {
			err = fmt.Errorf("%s lacks %s: %.600s", path, want, body)
		}
		return err
	})
}

// metric sums a metric over its labels.
func (in watchedInstance) metric(name string) (sum float64) {
	in.t.Helper()
	text, err := in.get("/metrics")
	testbed.Check(in.t, err)
	for _, match := range regexp.MustCompile(`(?m)^tidemark_`+name+`\{.*\} (.+)$`).FindAllStringSubmatch(text, -1) {
		number, err := strconv.ParseFloat(match[1], 64)
		testbed.Check(in.t, err)
		sum += number
	}
	return sum
}

func (in watchedInstance) awaitMetric(name string, want float64) {
	in.t.Helper()
	testbed.Eventually(in.t, func() error {
		if got := in.metric(name); got != want {
			return fmt.Errorf("%s is %v, want %v", name, got, want)
		}
		return nil
	})
}

func TestMonitorFollowsTasksAcrossInstances(t *testing.T) {
	j := newWatchedJob(t, "monitor-moves", watchedOrdering)
	j.send(0, `"a"`, 10)
	j.send(1, `"b"`, 10)
	first := startWatched(t, nil, "run", j.path)
	first.awaitMetric("output_events_total", 2)

	second := startWatched(t, nil, "run", j.path)
	second.awaitMetric("tasks", 1)
	first.awaitMetric("tasks", 1)
	if got := first.metric("input_events_total"); got != 20 {
		t.Errorf("the counter is %v after a task left, want 20", got)
	}
	first.awaitText("/api/overview", fmt.Sprintf(`-%d","state":"running"`, second.Pid))

	testbed.Check(t, second.Signal(syscall.SIGTERM))
	first.awaitMetric("tasks", 2)
	j.send(0, `"a"`, 1)
	j.send(1, `"b"`, 1)
	first.awaitMetric("input_events_total", 22)
}

func TestMonitorThroughAnOutageAndABlock(t *testing.T) {
	j := newWatchedJob(t, "monitor-outage", watchedOrdering)
	in := startWatched(t, nil, "run", j.path)
	in.awaitText("/api/overview", "No events are arriving")

	j.redis.Proxy.Cut()
	j.send(0, `"a"`, 1)
	j.send(1, `"b"`, 1)
	in.awaitMetric("task_waiting", 2)
	in.awaitText("/api/overview", "Redis is not answering")
	j.send(0, `"a"`, 500)
	testbed.Eventually(t, func() error {
		if got := in.metric("backlog_messages"); got < 500 {
			return fmt.Errorf("the backlog is %v, want 500 or more", got)
		}
		return nil
	})
	j.command("health", in.address)
	j.command("health", "--ready", in.address)

	testbed.Check(t, j.redis.Proxy.Heal())
	in.awaitMetric("task_waiting", 0)
	j.send(1, "null", 1)
	in.awaitMetric("task_blocked", 1)
	j.send(1, `"b"`, 300)
	in.awaitMetric("backlog_messages", 300)
	in.awaitText("/api/overview", "Task p1 is blocked")
}

func TestHealthFailsWithNoInstance(t *testing.T) {
	state, err := testbed.Processor(t, nil, "health", testbed.FreeAddr()).Wait(t.Context())
	if testbed.Check(t, err); state.Success() {
		t.Error("health passed")
	}
}

func TestAdviseNeedsNoOrderingAndLeavesNoTrace(t *testing.T) {
	j := newWatchedJob(t, "monitor-advise", "")
	j.sendBytes("before the sample")
	var records []*kgo.Record
	for i, start := 0, time.Now().Add(-time.Hour).Truncate(time.Second); i < 100; i++ {
		arrival := start.Add(time.Duration(i) * time.Second)
		stamp := arrival
		if i%10 == 9 {
			stamp = arrival.Add(-4 * time.Second)
		}
		records = append(records, j.record(0, `"a"`, stamp, arrival))
	}
	testbed.Check(t, j.kafka.Produce(t.Context(), records...))
	j.redis.Proxy.Cut()

	printed := j.command("advise", j.path, "--records", "100")
	t.Log(printed)
	for _, want := range []string{"last 100 records", "2s 10.0% 2s 5s 0% 5s <- advised", "out_of_order: 5s late_arrival: 10s"} {
		if !strings.Contains(strings.Join(strings.Fields(printed), " "), want) {
			t.Errorf("it lacks %q", want)
		}
	}
	groups, err := j.kafka.Admin.ListGroups(t.Context())
	if testbed.Check(t, err); strings.Contains(fmt.Sprint(groups.Groups()), j.name) {
		t.Errorf("it left a group among %v", groups.Groups())
	}
}

func TestDeadLettersAreListedAndExported(t *testing.T) {
	const binary = "\x1b[2J\xff\xfe"
	j := newWatchedJob(t, "monitor-letters", watchedOrdering)
	j.sendBytes(binary)
	j.sendBytes(`{"device":"a"}`)
	j.command("run", j.path, "--until-end", "--listen", "127.0.0.1:0")

	listed := j.command("dead-letters", j.path)
	t.Log(listed)
	if strings.Contains(listed, "\x1b") || !strings.Contains(listed, `\x1b[2J\xff\xfe`) || !strings.Contains(listed, "1 no_timestamp, 1 undecodable") {
		t.Errorf("listed %q", listed)
	}
	var letter struct {
		Payload []byte `json:"payload_base64"`
	}
	testbed.Check(t, json.Unmarshal([]byte(j.command("dead-letters", j.path, "--json", "--reason", "undecodable")), &letter))
	if string(letter.Payload) != binary {
		t.Errorf("exported %q", letter.Payload)
	}
}
