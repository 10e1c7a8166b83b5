package monitor

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/checkpoint"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/plan"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// starve makes the first operator of that kind, and all that follow it, give no rows.
func starve[Operator plan.Operator](s *jobStatus) {
	first := slices.IndexFunc(s.plan.Operators, func(op plan.Operator) bool { _, is := op.(Operator); return is })
	for i := first; i < len(s.plan.Operators); i++ {
		s.totals.Stats.Operators[i].Rows, s.recent[firstOperator+i] = 0, 0
	}
	s.totals.Outputs[0].Written = 0
}

// age moves every partition's time back.
func age(s *jobStatus, by value.Time) {
	for i := range s.tasks[0].Partitions {
		s.tasks[0].Partitions[i].Watermark -= by
	}
}

// healthyJob has one busy task.
func healthyJob(prepared *app.Prepared) *jobStatus {
	s := &jobStatus{target: &target{job: prepared.Job, plan: prepared.Plan, run: &fakeRun{ready: true}}, at: noon, measured: true}
	s.merge(nil, []task.Status{busyTask(s.plan, noon)})
	s.rates, s.recent = s.counts(), s.counts()
	return s
}

func expectVerdict(t *testing.T, s *jobStatus, want string) {
	t.Helper()
	if v := s.judge(); !strings.HasPrefix(string(v.Level)+": "+v.Title+": "+v.Detail, want) {
		t.Errorf("got %v, want %s", *v, want)
	}
}

func TestVerdicts(t *testing.T) {
	prepared := prepareTestJob(t)
	backlog := app.Ends{"events": {0: 60_050}}
	for want, spoil := range map[string]func(*jobStatus, *taskStatus){
		"healthy: Healthy":                func(*jobStatus, *taskStatus) {},
		"waiting: Starting":               func(s *jobStatus, _ *taskStatus) { s.tasks = nil },
		"stopped: Task all is blocked":    func(s *jobStatus, only *taskStatus) { only.Phase, s.ends = task.Blocked, backlog },
		"stopped: Redis is not answering": func(s *jobStatus, only *taskStatus) { s.redisErr, only.owner = errors.New("EOF"), "" },
		"stopped: Kafka is not answering": func(s *jobStatus, _ *taskStatus) { s.kafkaErr = errors.New("EOF") },
		"stopped: Task all is retrying":   func(_ *jobStatus, only *taskStatus) { only.Problem = "writing: READONLY" },
		"stopped: Redis is full":          func(_ *jobStatus, only *taskStatus) { only.Problem = "writing: OOM command not allowed" },
		"stopped: Redis is full: It has":  func(s *jobStatus, only *taskStatus) { s.redisFull, only.owner = true, "" },
		"stopped: No instance is up":      func(s *jobStatus, _ *taskStatus) { s.noInstance = true },
		"waiting: No events are arriving: The job is running, and has read all that its topics hold. Records set aside so far: 1.": func(s *jobStatus, _ *taskStatus) {
			starve[*plan.Input](s)
			clear(s.rates)
			s.totals.Stats.Inputs[0].SetAside[0], s.recent[deadLetters] = 1, 1
		},
		"stopped: No instance is running task all":  func(_ *jobStatus, only *taskStatus) { only.owner, only.Phase = "", task.Blocked },
		"waiting: Task all is restoring":            func(_ *jobStatus, only *taskStatus) { only.Phase = task.Restoring },
		"stopped: Task all has made no progress":    func(_ *jobStatus, only *taskStatus) { only.At = noon.Add(-time.Minute) },
		"stopped: Every event is being set aside":   func(s *jobStatus, _ *taskStatus) { starve[*plan.Input](s); s.recent[deadLetters] = 100 },
		"warning: A Kafka quota is holding":         func(s *jobStatus, only *taskStatus) { only.Throttled, s.ends, s.trend = true, backlog, 5 },
		"warning: Falling behind its input: 60,000": func(s *jobStatus, _ *taskStatus) { s.ends, s.trend = backlog, 5 },
		"waiting: Catching up: 60,000 records are waiting; at this pace that takes 1m.": func(s *jobStatus, _ *taskStatus) {
			s.ends, s.trend = backlog, -1000
		},
		"warning: Results are waiting for partition 1 of events: It has had no event": func(_ *jobStatus, only *taskStatus) {
			only.Partitions[1].Watermark = value.Beginning
		},
		"warning: Results are waiting for partition 1 of events: Its time is 2m1s": func(_ *jobStatus, only *taskStatus) {
			only.Partitions[1].Watermark -= 2 * value.Minute
		},
		"warning: Event time is 2h behind":                                                        func(s *jobStatus, _ *taskStatus) { age(s, 2*value.Hour+5*value.Second) },
		"warning: Task all has saved no checkpoint for 1h":                                        func(_ *jobStatus, only *taskStatus) { only.CheckpointAt = noon.Add(-time.Hour) },
		"warning: Running, but setting some events aside":                                         func(s *jobStatus, _ *taskStatus) { s.recent[deadLetters] = 5 },
		"warning: Running, but 3.0% of events are given a later time: That is 3 of the last 100.": func(s *jobStatus, _ *taskStatus) { s.recent[eventsAdjusted] = 3 },
		"waiting: No events are arriving":                                                         func(s *jobStatus, _ *taskStatus) { clear(s.rates) },
		"waiting: No results yet: no window has closed":                                           func(s *jobStatus, _ *taskStatus) { starve[*plan.Window](s) },
		"waiting: No results yet: no row has passed step “":                                       func(s *jobStatus, _ *taskStatus) { starve[*plan.Filter](s) },
	} {
		s := healthyJob(prepared)
		spoil(s, &s.tasks[0])
		expectVerdict(t, s, want)
	}
}

func TestOnlyAPartitionThatMattersIsMarked(t *testing.T) {
	for _, c := range []struct {
		behind        value.Time
		mark, verdict string
	}{
		{value.Second, "", "healthy"},
		{33 * value.Second, "", "healthy"}, // too old for the clock, and not yet far behind the other partition
		{value.Minute, holdsTimeBack, "warning: Results are waiting for partition 1 of events: Its time is 1m behind the others. Only"},
		{value.Never, unused, "waiting: Partition 1 of events has had no event"},
	} {
		s := healthyJob(prepareTestJob(t))
		s.plan.Shape, s.tasks = plan.Partitioned, append(s.tasks, s.tasks[0])
		both := s.tasks[0].Partitions
		if both[1].Watermark = both[0].Watermark - c.behind; c.behind == value.Never {
			both[1].Watermark = value.Beginning
		}
		s.tasks[0].Partitions, s.tasks[1].Partitions, s.tasks[1].Watermark = both[:1], both[1:], both[1].Watermark
		expectVerdict(t, s, c.verdict)
		if views := s.partitionViews(); views[0].Mark != "" || views[1].Mark != c.mark || s.delay() == nil {
			t.Errorf("%s: the partitions are %+v, and the delay is %v", c.verdict, views, s.delay())
		}
	}
}

func TestOneReadingTakesItsRatesFromTheReports(t *testing.T) {
	s := healthyJob(prepareTestJob(t))
	earlier, now := busyTask(s.plan, noon.Add(-10*time.Second)), busyTask(s.plan, noon)
	input := &now.Stats.Inputs[0]
	input.Messages, input.Events, input.AdjustedLate, input.AdjustedOutOfOrder, input.AdjustedTwice = 1100, 1100, 30, 100, 30
	s.merge([]app.TaskState{{Latest: &app.Report{Instance: "other", Status: now, Earlier: &earlier}}}, nil)
	reportedHistory(s).record(s)
	expectVerdict(t, s, "warning: Running, but 10.0% of events are given a later time: That is 100 of the last 1,000.")
}

func TestReportsOfOtherInstancesAreMerged(t *testing.T) {
	s := healthyJob(prepareTestJob(t))
	report := func(name, instance string, age time.Duration) app.TaskState {
		status := task.Status{Task: name, At: noon.Add(-age)}
		return app.TaskState{TaskInfo: checkpoint.TaskInfo{Task: name}, Latest: &app.Report{Instance: instance, Status: status}}
	}
	us := kafkaconn.ClientID()
	s.merge([]app.TaskState{report("p10", "b", 0), report("p0", "b", 0), report("p1", "dead", time.Minute), report("p2", us, 0)},
		[]task.Status{{Task: "p0"}})
	var got []string
	for _, each := range s.tasks {
		got = append(got, each.Task+"="+each.owner)
	}
	if want := []string{"p0=" + us, "p1=", "p2=", "p10=b"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRatesSurviveAMove(t *testing.T) {
	of, h := healthyJob(prepareTestJob(t)).target, &history{}
	for i, c := range []struct {
		owner  string
		events uint64
		want   float64
	}{{"a", 1000, 0}, {"a", 1500, 100}, {"a", 2000, 100}, {"b", 9000, 0}, {"b", 9250, 50}, {"b", 10, 0}, {"b", 60, 10}} {
		s := &jobStatus{target: of, at: noon.Add(time.Duration(i) * 5 * time.Second)}
		s.tasks = []taskStatus{{Status: busyTask(of.plan, s.at), owner: c.owner}}
		s.totals = task.NewTotals(of.plan)
		s.tasks[0].Stats.Inputs[0].Events = c.events
		if points := h.record(s); s.rates[eventsRead] != c.want || len(points) != i {
			t.Errorf("reading %d: %v a second and %d points, want %v", i, s.rates[eventsRead], len(points), c.want)
		}
	}
}
