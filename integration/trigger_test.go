package integration

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

const firesTriggers = "this instance fires the triggers"

func (r *historyRig) call(method, url, token, body string) (status int, reply string) {
	request, err := http.NewRequestWithContext(r.ctx, method, url, strings.NewReader(body))
	testbed.Check(r, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	testbed.Check(r, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testbed.Check(r, err)
	return response.StatusCode, string(text)
}

// awaitDone waits until the metrics count exactly that many runs of a trigger as done.
func (r *historyRig) awaitDone(address, trigger string, runs int) {
	r.Helper()
	want := fmt.Sprintf("tidemark_trigger_runs_total{job_name=%q,result=\"done\",trigger=%q} %d\n", r.name, trigger, runs)
	testbed.Check(r, testbed.Poll(r.ctx, func() error {
		if _, metrics := r.call(http.MethodGet, "http://"+address+"/metrics", "", ""); !strings.Contains(metrics, want) {
			return errors.New("the metrics lack " + want)
		}
		return nil
	}))
}

func (r *historyRig) replica(awaiting string) (p *testbed.Process, address string) {
	address = testbed.FreeAddr()
	p = r.start("run", "--listen", address)
	testbed.Check(r, p.WaitForLog(r.ctx, awaiting))
	return p, address
}

func TestTriggeredBackfillSurvivesKill(t *testing.T) {
	t.Parallel()
	r := newHistoryRig(t, "trigger-kill")
	r.writeJob(r.name, fmt.Sprintf("triggers: {fives: {type: tumbling, every: 5m, start: %q, end: %q, concurrency: 3, depends_on: previous}}", r.minute(0), r.minute(120)))
	r.produceHistory()
	clear := r.obstruct(58)
	first, _ := r.replica("task is blocked")
	second, address := r.replica("instance started")
	r.awaitDone(address, "fives", 11)
	r.expectEnd(r.start("status"), 0, "needs the previous interval")
	if strings.Contains(second.Log(), firesTriggers) {
		t.Fatal("both replicas fire")
	}
	testbed.Check(t, first.Close())
	clear()
	r.awaitDone(address, "fives", 24)
	testbed.Check(t, r.differences(0, 120, 1))
	testbed.Check(t, second.WaitForLog(r.ctx, "resuming an interrupted run"))
	testbed.Eventually(t, func() error { return r.noKeys("tidemark:" + r.name + ".trigger.*") })

	testbed.Check(t, r.redis.Del(r.ctx, r.redis.Keys(r.ctx, r.name+":*").Val()...).Err())
	r.expectEnd(r.start("trigger", "fives", "--rerun", r.minute(33)), 0, "Queued run 25")
	r.awaitDone(address, "fives", 25)
	testbed.Check(t, r.differences(30, 35, 1))

	r.expectEnd(r.start("reset"), 1, "stop every instance")
	testbed.Check(t, second.Signal(syscall.SIGTERM))
	r.expectEnd(second, 0, "no longer fires")
	r.expectEnd(r.start("reset"), 0, "run history")
	testbed.Check(t, r.noKeys("tidemark:*"))
}

func TestTriggeredByRecordsAndCallsOnCluster(t *testing.T) {
	t.Parallel()
	cluster := testbed.Start(t, testbed.StartCluster, nil)
	r := newHistoryRigOn(t, "trigger-calls", cluster.Client, strconv.Quote("redis://"+cluster.Addrs[0]))
	r.writeJob(r.name, `triggers:
  ready: {type: event, topic: trigger-calls-ready, when: "kind = 'ready'", from_field: from, to_field: to}
  asked: {type: manual, token: open-sesame}`)
	r.produceHistory()
	testbed.Check(t, r.kafka.CreateTopic(r.ctx, "trigger-calls-ready", 2))
	_, address := r.replica(`"trigger is waiting","trigger":"ready"`)

	span := func(from, to int) string { return fmt.Sprintf(`"from": %q, "to": %q`, r.minute(from), r.minute(to)) }
	for _, record := range []string{`{"kind": "draft", ` + span(0, 90) + `}`, `{"kind": "ready", ` + span(0, 30) + `}`} {
		testbed.Check(t, r.kafka.Produce(r.ctx, &kgo.Record{Topic: "trigger-calls-ready", Partition: 1, Value: []byte(record)}))
	}
	for _, c := range []struct {
		trigger, token string
		status         int
	}{{"ready", "", 404}, {"asked", "", 401}, {"asked", "open", 401}, {"asked", "open-sesame", 202}} {
		if status, reply := r.call(http.MethodPost, "http://"+address+"/triggers/"+c.trigger, c.token, "{"+span(30, 60)+"}"); status != c.status {
			t.Fatalf("%+v gave %d %s", c, status, reply)
		}
	}
	r.awaitDone(address, "asked", 1)
	r.expectEnd(r.start("trigger", "asked", "--stop"), 0, "Stopped")
	r.expectEnd(r.start("trigger", "asked"), 1, "start it first")
	r.expectEnd(r.start("trigger", "asked", "--start"), 0, "Started")
	r.expectEnd(r.start("trigger", "asked", "--from", r.minute(60), "--to", r.minute(90)), 0, "Queued run 2")
	r.awaitDone(address, "asked", 2)
	r.awaitDone(address, "ready", 1)
	testbed.Check(t, r.differences(0, 90, 1))
}

func TestTriggeredFileIsReadOnceThroughAKill(t *testing.T) {
	t.Parallel()
	r := newHistoryRig(t, "trigger-files")
	dir := t.TempDir()
	r.writeJob("{}", fmt.Sprintf("triggers: {drop: {type: storage, directory: %q, on: [created, deleted], input: events, poll: 1s, steady_for: 1s}}", dir))
	records, _ := r.history(0, 0)
	var lines []byte
	for _, record := range records {
		lines = append(append(lines, record.Value...), '\n')
	}
	path := filepath.Join(dir, "events.jsonl")
	testbed.Check(t, os.WriteFile(path, lines, 0o600))
	clear := r.obstruct(58)
	first, _ := r.replica("task is blocked")
	testbed.Check(t, first.Close())
	clear()
	_, address := r.replica("resuming an interrupted run")
	r.awaitDone(address, "drop", 1)
	testbed.Check(t, os.Remove(path))
	r.awaitDone(address, "drop", 2)
	r.expectEnd(r.start("status"), 0, `deleted "events.jsonl"`)
	testbed.Check(t, r.differences(0, 130, 1))
}

func TestTriggeredFileIsReadBesideATopic(t *testing.T) {
	t.Parallel()
	r := newHistoryRig(t, "trigger-mixed")
	dir := t.TempDir()
	r.writeJob(r.name+", dropped: {format: csv}", fmt.Sprintf("triggers: {drop: {type: storage, directory: %q, input: dropped, poll: 1s, steady_for: 1s}}", dir))
	text, err := os.ReadFile(r.path)
	testbed.Check(t, err)
	both := strings.NewReplacer("FROM events TIMESTAMP BY ts", "FROM merged", "WITH ", `WITH merged AS (
    SELECT device FROM events TIMESTAMP BY ts UNION SELECT CAST(device AS bigint) AS device FROM dropped TIMESTAMP BY ts), `)
	testbed.Check(t, os.WriteFile(r.path, []byte(both.Replace(string(text))), 0o600))
	testbed.Check(t, r.kafka.CreateTopic(r.ctx, r.name, 2))
	records, _ := r.history(0, 0)
	rows := []byte("device,ts\n")
	for _, record := range records {
		if record.Partition == 0 {
			rows = fmt.Appendf(rows, "%d,%s\n", int(record.Timestamp.Sub(r.origin).Seconds())%historyDevices, record.Timestamp.Format(time.RFC3339))
		}
	}
	testbed.Check(t, r.kafka.Produce(r.ctx, slices.DeleteFunc(records, func(record *kgo.Record) bool { return record.Partition == 0 })...))
	testbed.Check(t, os.WriteFile(filepath.Join(dir, "half.csv"), rows, 0o600))
	_, address := r.replica("run done")
	r.awaitDone(address, "drop", 1)
	testbed.Check(t, r.differences(0, 130, 1))
}
