package monitor

import (
	"os"
	"os/exec"
	"regexp"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"tidemark/internal/app"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

func watchedServer(t *testing.T) (s *Server, run *fakeRun, stop func()) {
	s, prepared := startServer(t, Options{}), prepareTestJob(t)
	run = &fakeRun{status: busyTask(prepared.Plan, time.Now()), ends: app.Ends{"events": {0: 80, 1: 20}}}
	s.Attach(prepared, noLetters{})
	return s, run, s.Watch(prepared.Plan, run)
}

func expectMetrics(t *testing.T, s *Server, lines ...string) string {
	t.Helper()
	_, text := ask(s, "GET", "/metrics")
	text = strings.NewReplacer(`,job_name="test"`, "", `job_name="test",`, "").Replace(text)
	for _, line := range lines {
		if !strings.Contains(text, "\ntidemark_"+line+"\n") {
			t.Errorf("no line tidemark_%s", line)
		}
	}
	return text
}

func TestPartitionGauges(t *testing.T) {
	s, run, _ := watchedServer(t)
	run.status.Watermark, run.status.Throttled = value.Beginning, true
	expectMetrics(t, s,
		`task_throttled{task="all"} 1`,
		`backlog_messages{input="events",partition="0",task="all"} 30`, // the broker knows more than the task
		`backlog_messages{input="events",partition="1",task="all"} 0`,  // the task has passed the cached end
		`partition_holding{input="events",partition="0",task="all"} 0`,
		`partition_holding{input="events",partition="1",task="all"} 1`,
		`watermark_delay_seconds{task="all"} +Inf`)
}

func TestCountersOutliveARunAndGaugesDoNot(t *testing.T) {
	s, run, stop := watchedServer(t)
	run.status.Stats.Operators[0].StateBytes = 7
	stop()
	text := expectMetrics(t, s, `input_events_total{input="events"} 100`, `step_state_bytes{step="events: input"} 0`)
	if strings.Contains(text, "tidemark_backlog_messages") {
		t.Error("an ended run still has a backlog")
	}
	s.Watch(s.current().plan, run)
	expectMetrics(t, s, `input_events_total{input="events"} 200`, `reference_refresh_errors_total{input="names"} 4`)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	check(t, err)
	return string(text)
}

func TestRulesAndDocsNameTheMetricsThatExist(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	app.LimitMemory(1 << 40)
	s, run, _ := watchedServer(t)
	s.Watch(s.current().plan, &revisedRun{*run, app.RevisionStatus{Own: 2, Running: 1, Rebuild: new(task.Progress)}})
	_, served := ask(s, "GET", "/metrics")
	problems, err := promlint.New(strings.NewReader(served)).Lint()
	if err != nil || len(problems) > 0 {
		t.Errorf("against Prometheus's conventions: %v %v", problems, err)
	}
	name := regexp.MustCompile(`\b(tidemark|process)_[a-z_]+`)
	for _, path := range []string{"configs/alerts.yaml", "configs/grafana.json", "docs/metrics.md", "docs/operations.md"} {
		for _, metric := range name.FindAllString(readFile(t, path), -1) {
			if !strings.Contains(served, "# TYPE "+metric+" ") {
				t.Errorf("%s names %s, which is not served", path, metric)
			}
		}
	}
	docs := readFile(t, "docs/metrics.md")
	for _, match := range regexp.MustCompile(`# TYPE (tidemark_\w+)`).FindAllStringSubmatch(served, -1) {
		if !strings.Contains(docs, "`"+match[1]+"`") {
			t.Errorf("docs/metrics.md lacks %s", match[1])
		}
	}
}

func TestEveryAlertHasATestAndARemedy(t *testing.T) {
	for _, match := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, "configs/alerts.yaml"), -1) {
		for _, path := range []string{"configs/alerts_test.yaml", "docs/operations.md"} {
			if !strings.Contains(readFile(t, path), match[1]) {
				t.Errorf("%s lacks %s", path, match[1])
			}
		}
	}
}

func TestAlertRules(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("TIDEMARK_REQUIRE_DOCKER") != "1" {
		t.Skip("needs promtool")
	}
	if output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", "../../configs/alerts_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
