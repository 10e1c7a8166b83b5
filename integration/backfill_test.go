package integration

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
	"tidemark/internal/value"
)

// The history is two hours of events from three devices. Its hopping windows reach across any cut in it.
const (
	historyMinutes = 120
	historyDevices = 3
	historyJob     = `
name: %[1]s
kafka: {brokers: "%[2]s", session_timeout: 6s}
redis: %[3]s
checkpoint_interval: 200ms
inputs: {events: %[4]s}
event_ordering: {out_of_order: 30s, late_arrival: 1m}
outputs:
  counts: {redis: {prefix: "%[1]s:count", id: [device, minute]}}
  journal: {redis: {prefix: "%[1]s:journal", type: stream}}
query: |
  WITH windows AS (
    SELECT device, DATEDIFF(minute, '%[5]s', System.Timestamp()) AS minute, COUNT(*) AS n
    FROM events TIMESTAMP BY ts GROUP BY device, HoppingWindow(minute, 3, 1))
  SELECT * INTO counts FROM windows
  SELECT * INTO journal FROM windows
`
)

// historyRig is a job over past events. Its topic and its job are both called name.
type historyRig struct {
	*testing.T
	ctx        context.Context
	kafka      *testbed.Kafka
	redis      redis.UniversalClient
	redisBlock string
	name, path string
	origin     time.Time
}

func newHistoryRig(t *testing.T, name string) *historyRig {
	server := testbed.Start(t, testbed.StartRedis, testbed.RedisOptions{})
	return newHistoryRigOn(t, name, server.Client, strconv.Quote(server.URL()))
}

func newHistoryRigOn(t *testing.T, name string, client redis.UniversalClient, redisBlock string) *historyRig {
	kafka := testbed.SharedKafka(t)
	testbed.Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return &historyRig{
		T: t, ctx: ctx, kafka: kafka, redis: client, redisBlock: redisBlock, name: name,
		path: filepath.Join(t.TempDir(), "job.yaml"), origin: time.Now().UTC().Truncate(time.Hour).Add(-6 * time.Hour),
	}
}

func (r *historyRig) writeJob(input, more string) {
	text := fmt.Sprintf(historyJob, r.name, r.kafka.Addr, r.redisBlock, input, r.minute(0)) + more
	testbed.Check(r, os.WriteFile(r.path, []byte(text), 0o600))
}

func (r *historyRig) minute(n int) string {
	return r.origin.Add(time.Duration(n) * time.Minute).Format(time.RFC3339)
}

// history gives the events, and the count that each "DEVICE:MINUTE" in (from, to] must have.
func (r *historyRig) history(from, to int) (records []*kgo.Record, want map[string]string) {
	counts := map[string]int{}
	for second := 7; second <= historyMinutes*60; second += 7 {
		device, at := second%historyDevices, r.origin.Add(time.Duration(second)*time.Second)
		records = append(records, &kgo.Record{
			Topic: r.name, Partition: int32(second % 2), Timestamp: at,
			Value: fmt.Appendf(nil, `{"device": %d, "ts": "%s"}`, device, value.TimeOf(at)),
		})
		for hop := range 3 {
			if minute := (second+59)/60 + hop; from < minute && minute <= to {
				counts[fmt.Sprintf("%d:%d", device, minute)]++
			}
		}
	}
	want = map[string]string{}
	for key, n := range counts {
		want[key] = strconv.Itoa(n)
	}
	return records, want
}

func (r *historyRig) produceHistory() {
	records, _ := r.history(0, 0)
	testbed.Check(r, r.kafka.CreateTopic(r.ctx, r.name, 2))
	testbed.Check(r, r.kafka.Produce(r.ctx, records...))
}

// differences compares both outputs with the results in (from, to], each of which must be appended that many times.
func (r *historyRig) differences(from, to, times int) error {
	_, want := r.history(from, to)
	hashes, err := testbed.ReadHashes(r.ctx, r.redis, r.name+":count:")
	if err != nil {
		return err
	}
	got := map[string]string{}
	for _, fields := range hashes {
		got[fields["device"]+":"+fields["minute"]] = fields["n"]
	}
	if !maps.Equal(got, want) {
		return fmt.Errorf("the hashes are\n%v, want\n%v", got, want)
	}
	entries, err := r.redis.XRange(r.ctx, r.name+":journal", "-", "+").Result()
	appended := map[string]int{}
	for _, entry := range entries {
		appended[fmt.Sprintf("%s:%s=%s", entry.Values["device"], entry.Values["minute"], entry.Values["n"])]++
	}
	for key, n := range want {
		if appended[key+"="+n] != times || len(entries) != times*len(want) {
			return fmt.Errorf("%s was appended %d times, of %d entries; want %d of %d (%w)", key, appended[key+"="+n], len(entries), times, times*len(want), err)
		}
	}
	return nil
}

// obstruct makes the task block at a minute's result, and gives the function that lets it pass.
func (r *historyRig) obstruct(minute int) (clear func()) {
	key := fmt.Sprintf("%s:count:1:%d", r.name, minute)
	testbed.Check(r, r.redis.Set(r.ctx, key, "in the way", 0).Err())
	return func() { testbed.Check(r, r.redis.Del(r.ctx, key).Err()) }
}

func (r *historyRig) start(command string, args ...string) *testbed.Process {
	return testbed.Processor(r, nil, append([]string{command, r.path}, args...)...)
}

// expectEnd waits for the exit code, and requires the phrase in what the process wrote.
func (r *historyRig) expectEnd(p *testbed.Process, code int, phrase string) {
	r.Helper()
	state, err := p.Wait(r.ctx)
	testbed.Check(r, err)
	if said := p.Stdout() + p.Log(); state.ExitCode() != code || !strings.Contains(said, phrase) {
		r.Fatalf("exit code %d, want %d and %q:\n%s", state.ExitCode(), code, phrase, said)
	}
}

func (r *historyRig) backfill(from, to int) *testbed.Process {
	return r.start("run", "--listen", "127.0.0.1:0", "--from", r.minute(from), "--to", r.minute(to))
}

// noKeys lets pass the keys that expire, such as a killed process's receipts.
func (r *historyRig) noKeys(pattern string) error {
	keys, err := r.redis.Keys(r.ctx, pattern).Result()
	keys = slices.DeleteFunc(keys, func(key string) bool { return r.redis.TTL(r.ctx, key).Val() > 0 })
	if len(keys) > 0 {
		return fmt.Errorf("keys are left: %v", keys)
	}
	return err
}

func TestBackfillOfAdjacentRangesEqualsOneRun(t *testing.T) {
	t.Parallel()
	r := newHistoryRig(t, "backfill-adjacent")
	r.writeJob(r.name, "")
	r.produceHistory()
	for _, run := range []*testbed.Process{r.backfill(20, 47), r.backfill(47, 48), r.backfill(48, 130)} {
		r.expectEnd(run, 0, "rows to counts")
	}
	testbed.Check(t, r.differences(20, 130, 1))
	r.expectEnd(r.backfill(20, 130), 0, "Done in")
	testbed.Check(t, r.differences(20, 130, 2))
	testbed.Check(t, r.noKeys("tidemark:"+r.name+".*"))
}

func TestBackfillResumesAfterKill(t *testing.T) {
	t.Parallel()
	r := newHistoryRig(t, "backfill-kill")
	r.writeJob(r.name, "")
	r.produceHistory()
	clear := r.obstruct(60)
	killed := r.backfill(10, 100)
	testbed.Check(t, killed.WaitForLog(r.ctx, "task is blocked"))
	testbed.Check(t, killed.WaitForLog(r.ctx, `"progress"`))
	testbed.Check(t, killed.Close())
	clear()
	r.expectEnd(r.backfill(10, 100), 0, "resuming an interrupted run")
	testbed.Check(t, r.differences(10, 100, 1))
}

func TestBackfillBesideTheLiveJob(t *testing.T) {
	t.Parallel()
	r := newHistoryRig(t, "backfill-beside")
	r.writeJob(r.name, "")
	r.produceHistory()
	running := r.start("run", "--listen", "127.0.0.1:0")
	testbed.Eventually(t, func() error { return r.differences(0, 130, 1) })
	r.expectEnd(r.backfill(0, 130), 0, "Done in")
	r.expectEnd(r.start("run", "--listen", "127.0.0.1:0", "--until-end"), 0, "Done in")
	testbed.Check(t, r.differences(0, 130, 3))
	if log := running.Log(); running.Exited() || strings.Contains(log, "task stopped") || strings.Contains(log, "restoring") {
		t.Fatalf("the live job was disturbed:\n%s", log)
	}
}

func TestBackfillRefusesWhatItCannotComplete(t *testing.T) {
	t.Parallel()
	r := newHistoryRig(t, "backfill-refused")
	r.writeJob(r.name, "")
	r.produceHistory()
	// This removes the first 23 minutes of one partition.
	_, err := r.kafka.Admin.DeleteRecords(r.ctx, kadm.Offsets{r.name: {1: {Topic: r.name, Partition: 1, At: 100}}})
	testbed.Check(t, err)
	r.expectEnd(r.backfill(24, 60), 1, "no longer covers")
	r.expectEnd(r.backfill(40, 24*60), 1, "not complete yet")
	testbed.Check(t, r.noKeys("*"+r.name+"*"))
	r.expectEnd(r.backfill(40, 60), 0, "Done in")
	testbed.Check(t, r.differences(40, 60, 1))
}
