package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark/integration/testbed"
)

func wantWords(t *testing.T, printed string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(printed), " "), want) {
			t.Errorf("%q is not in:\n%s", want, printed)
		}
	}
}

func (j *watchedJob) edit(from, to string) {
	text, err := os.ReadFile(j.path)
	testbed.Check(j.t, err)
	testbed.Check(j.t, os.WriteFile(j.path, []byte(strings.Replace(string(text), from, to, 1)), 0o600))
}

// finish is command for a run that may fail. It gives both streams.
func (j *watchedJob) finish(args ...string) (printed string, succeeded bool) {
	process := testbed.Processor(j.t, nil, args...)
	state, err := process.Wait(j.t.Context())
	testbed.Check(j.t, err)
	return process.Stdout() + process.Log(), state.Success()
}

func TestPreviewShowsTheLastRecordsAndLeavesNoTrace(t *testing.T) {
	j := newWatchedJob(t, "preview", watchedOrdering)
	start := time.Now().Add(-time.Hour).Truncate(time.Second).Add(time.Second / 2)
	for i, device := range []string{`"old"`, `"a"`, `"a"`, `"\u001b[2J"`} {
		at := start.Add(time.Duration(min(i, 1)) * time.Minute)
		testbed.Check(t, j.kafka.Produce(t.Context(), j.record(0, device, at, at)))
	}
	j.sendBytes("junk")
	j.redis.Proxy.Cut()

	printed, _ := j.finish("preview", j.path, "--last", "4")
	wantWords(t, printed, "counts: device n", " a 2", `\x1b[2J 1`, "events, partition 0, offset 4: set aside (undecodable)", "2 rows to counts")
	if strings.Contains(printed, "old") {
		t.Errorf("it read more than the last records:\n%s", printed)
	}
	wantWords(t, j.command("preview", j.path, "--json"), `{"output":"counts","row":{"device":"old","n":1}}`)

	j.edit("query: SELECT", "query: WITH named AS (SELECT devise, 7 AS seven FROM events TIMESTAMP BY ts) SELECT")
	printed, _ = j.finish("preview", j.path, "--step", "named")
	wantWords(t, printed, "named: devise seven NULL 7", "notice:", "device")
	if printed, succeeded := j.finish("preview", j.path, "--step", "naned"); succeeded || !strings.Contains(printed, "named") {
		t.Errorf("a misspelt step gave:\n%s", printed)
	}
	groups, err := j.kafka.Admin.ListGroups(t.Context())
	if testbed.Check(t, err); strings.Contains(fmt.Sprint(groups.Groups()), j.name) {
		t.Errorf("it left a group among %v", groups.Groups())
	}
}

func TestPreviewFollowsUntilInterrupted(t *testing.T) {
	j := newWatchedJob(t, "preview-follow", watchedOrdering)
	process := testbed.Processor(t, nil, "preview", j.path, "--follow", "--json")
	for _, device := range []string{`"first"`, `"second"`} {
		j.send(0, device, 3)
		testbed.Eventually(t, func() error {
			if !strings.Contains(process.Stdout(), device+`,"n":3`) {
				return fmt.Errorf("printed %q and %q", process.Stdout(), process.Log())
			}
			return nil
		})
	}
	testbed.Check(t, process.Signal(syscall.SIGINT))
	if state, err := process.Wait(t.Context()); err != nil || !state.Success() {
		t.Errorf("%v %v: %s", state, err, process.Log())
	}
}

func TestPreviewFollowsRowsThatChange(t *testing.T) {
	follow := func(j *watchedJob) (await func(line string)) {
		process := testbed.Processor(j.t, nil, "preview", j.path, "--follow", "--json")
		return func(line string) {
			testbed.Eventually(j.t, func() error {
				if !strings.Contains(process.Stdout(), line) {
					return fmt.Errorf("%s is not in %q or %q", line, process.Stdout(), process.Log())
				}
				return nil
			})
		}
	}
	t.Run("a late event", func(t *testing.T) {
		j := newWatchedJob(t, "preview-revise", "event_ordering: {action: revise, out_of_order: 1s, late_arrival: 2s}\n")
		await, then := follow(j), time.Now().Add(-time.Minute)
		for _, n := range []string{"1", "2"} {
			testbed.Check(t, j.kafka.Produce(t.Context(), j.record(0, `"a"`, then, time.Now())))
			await(`{"device":"a","n":` + n + "}}")
		}
	})
	t.Run("a running total", func(t *testing.T) {
		j := newWatchedJob(t, "preview-total", watchedOrdering)
		j.edit(", TumblingWindow(second, 1)", " HAVING COUNT(*) < 3")
		await := follow(j)
		j.send(0, `"a"`, 2)
		await(`{"device":"a","n":2}}`)
		j.send(0, `"a"`, 1)
		await(`{"device":"a","n":2},"deleted":true}`)
	})
}

func TestInitWritesAJobThatRuns(t *testing.T) {
	start := time.Now().Add(-time.Hour).Truncate(time.Minute).Add(10 * time.Second)
	for name, c := range map[string]struct {
		event          func(i int, at time.Time) string
		report, result string
	}{
		"text-time": {
			func(i int, at time.Time) string {
				return fmt.Sprintf(`{"eventId":"e%d","made":"2020-01-01T00:00:00Z","at":%q,"device":{"id":"d%d"},"${HOME}":1,"heat":%d}`, i, at.Format(time.RFC3339), i%2, i%2+1)
			},
			"An event's time is [at].", `"id":"d1","windowEnd":"END","n":10,"mean":2.0`,
		},
		"epoch-time": {
			func(i int, at time.Time) string { return fmt.Sprintf(`{"user_id":%d,"ms":%d}`, i%2, at.UnixMilli()) },
			"DATEADD(millisecond, [ms],", `"user_id":1,"windowEnd":"END","n":10}`,
		},
		"no-time-or-key": {
			func(i int, _ time.Time) string { return fmt.Sprintf(`{"text":"t%d"}`, i) },
			"No field holds a time", `{"windowEnd":"END","n":20}`,
		},
		"debezium": {
			func(i int, _ time.Time) string {
				return fmt.Sprintf(`{"before":null,"after":{"shop_id":%d},"op":"c","source":{"connector":"postgresql"}}`, i%2)
			},
			"in the format debezium", `"shop_id":1,"windowEnd":"END","n":10`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newWatchedJob(t, "init-"+name, "")
			for i := range 20 {
				at := start.Add(time.Duration(i) * time.Second)
				testbed.Check(t, j.kafka.Produce(t.Context(), &kgo.Record{Topic: j.name, Timestamp: at, Value: []byte(c.event(i, at))}))
			}
			path := filepath.Join(t.TempDir(), "new.yaml")
			args := []string{"init", "--brokers", j.kafka.Addr, "--topic", j.name, "--output", path}
			wantWords(t, j.command(args...), "Sampled 20 events", c.report)
			end := start.Truncate(time.Minute).Add(time.Minute).UTC().Format("2006-01-02T15:04:05.0000000Z")
			wantWords(t, j.command("preview", path, "--json"), strings.Replace(c.result, "END", end, 1))

			run := testbed.Processor(t, []string{"REDIS_URL=redis://" + j.redis.Proxy.Addr}, "run", path, "--until-end", "--listen", "127.0.0.1:0")
			if state, err := run.Wait(t.Context()); err != nil || !state.Success() || !strings.Contains(run.Log(), "20 events read") {
				t.Errorf("%v %v: %s", state, err, run.Log())
			}
			if printed, succeeded := j.finish(args...); succeeded || !strings.Contains(printed, "exists") {
				t.Errorf("a second init gave:\n%s", printed)
			}
		})
	}
}

func TestInitSaysWhyItCannotLearnFromATopic(t *testing.T) {
	j := newWatchedJob(t, "init-unreadable", "")
	path := filepath.Join(t.TempDir(), "new.yaml")
	refusal := func(topic, want string) {
		printed, succeeded := j.finish("init", "--brokers", j.kafka.Addr, "--topic", topic, "--output", path)
		if _, err := os.Stat(path); succeeded || err == nil || !strings.Contains(printed, want) {
			t.Errorf("want a refusal with %q and no file, got:\n%s", want, printed)
		}
	}
	refusal("init-missing", "init-missing")
	refusal(j.name, "holds no events")
	j.sendBytes("\x00\x00\x00\x00\x01\x02")
	refusal(j.name, "--schema-registry")
}

func TestCheckTakesSeveralFiles(t *testing.T) {
	j, dir := &watchedJob{t: t}, t.TempDir()
	good, bad := filepath.Join(dir, "good.sql"), filepath.Join(dir, "bad.sql")
	testbed.Check(t, os.WriteFile(good, []byte("SELECT a INTO shown FROM events"), 0o600))
	testbed.Check(t, os.WriteFile(bad, []byte("SELECT FROM"), 0o600))
	printed, succeeded := j.finish("check", bad, good)
	if wantWords(t, printed, "shown", "1 of 2 files failed: "+bad); succeeded {
		t.Error("it succeeded")
	}
}
