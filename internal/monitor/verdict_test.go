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

// starve makes the first step of that kind, and all that follow it, give no rows.
func starve[Step plan.Operator](s *survey) {
	first := slices.IndexFunc(s.plan.Operators, func(op plan.Operator) bool { _, is := op.(Step); return is })
	for i := first; i < len(s.plan.Operators); i++ {
		s.totals.Stats.Operators[i].Rows, s.rates[firstStep+i] = 0, 0
	}
	s.totals.Outputs[0].Written = 0
}

func TestVerdicts(t *testing.T) {
	prepared := prepareTestJob(t)
	backlog := app.Ends{"events": {0: 60_050}}
	for want, spoil := range map[string]func(*survey, *surveyedTask){
		"healthy: Healthy":                          func(*survey, *surveyedTask) {},
		"waiting: Starting":                         func(s *survey, _ *surveyedTask) { s.tasks = nil },
		"stopped: Task all is blocked":              func(s *survey, one *surveyedTask) { one.Phase, s.ends = task.Blocked, backlog },
		"stopped: Redis is not answering":           func(s *survey, one *surveyedTask) { s.redisErr, one.owner = errors.New("EOF"), "" },
		"stopped: Kafka is not answering":           func(s *survey, _ *surveyedTask) { s.kafkaErr = errors.New("EOF") },
		"stopped: Task all is retrying":             func(_ *survey, one *surveyedTask) { one.Problem = "writing: OOM" },
		"stopped: No instance is running task all":  func(_ *survey, one *surveyedTask) { one.owner, one.Phase = "", task.Blocked },
		"waiting: Task all is restoring":            func(_ *survey, one *surveyedTask) { one.Phase = task.Restoring },
		"stopped: Task all has made no progress":    func(_ *survey, one *surveyedTask) { one.At = noon.Add(-time.Minute) },
		"stopped: Every event is being set aside":   func(s *survey, _ *surveyedTask) { starve[*plan.Input](s); s.rates[setAside] = 100 },
		"warning: A Kafka quota is holding":         func(s *survey, one *surveyedTask) { one.Throttled, s.ends, s.trend = true, backlog, 5 },
		"warning: Falling behind its input: 60,000": func(s *survey, _ *surveyedTask) { s.ends, s.trend = backlog, 5 },
		"waiting: Catching up: 60,000 records are waiting; at this pace that takes 1m.": func(s *survey, _ *surveyedTask) {
			s.ends, s.trend = backlog, -1000
		},
		"warning: Results are waiting for partition 1 of events: It has had no event": func(_ *survey, one *surveyedTask) {
			one.Partitions[1].Watermark = value.Beginning
		},
		"warning: Results are waiting for partition 1 of events: Its time is 2m1s": func(_ *survey, one *surveyedTask) {
			one.Partitions[1].Watermark -= 2 * value.Minute
		},
		"warning: Event time is 2h behind":                  func(_ *survey, one *surveyedTask) { one.Watermark -= 2 * value.Hour },
		"warning: Task all has saved no checkpoint for 1h":  func(_ *survey, one *surveyedTask) { one.CheckpointAt = noon.Add(-time.Hour) },
		"warning: Running, but setting some events aside":   func(s *survey, _ *surveyedTask) { s.rates[setAside] = 1 },
		"warning: Running, but 3.0% of events":              func(s *survey, _ *surveyedTask) { s.rates[eventsAdjusted] = 3 },
		"waiting: No events are arriving":                   func(s *survey, _ *surveyedTask) { clear(s.rates) },
		"waiting: No results yet: no window has closed":     func(s *survey, _ *surveyedTask) { starve[*plan.Window](s) },
		"waiting: No results yet: no row has passed step “": func(s *survey, _ *surveyedTask) { starve[*plan.Filter](s) },
	} {
		s := &survey{subject: &subject{job: prepared.Job, plan: prepared.Plan, run: &fakeRun{}}, at: noon}
		s.merge(nil, []task.Status{busyTask(s.plan, noon)})
		s.rates = s.counts()
		spoil(s, &s.tasks[0])
		if v := s.judge(nil); !strings.HasPrefix(string(v.Level)+": "+v.Title+": "+v.Detail, want) {
			t.Errorf("got %v, want %s", *v, want)
		}
	}
}

func TestOnlyATriggersLastRunCounts(t *testing.T) {
	s := &survey{subject: &subject{triggers: &cache[[]TriggerRun]{}}}
	runs := []TriggerRun{{Trigger: "hourly", State: "succeeded"}, {Trigger: "hourly", State: "failed"}}
	if after, before := s.judge(runs), s.judge(runs[1:]); after.Level != healthy || before.Level != stopped {
		t.Errorf("got %v after the success and %v before it", after, before)
	}
}

func TestReportsOfOtherInstancesAreMerged(t *testing.T) {
	s := &survey{subject: &subject{plan: prepareTestJob(t).Plan}, at: noon}
	report := func(one, instance string, age time.Duration) app.TaskState {
		status := task.Status{Task: one, At: noon.Add(-age)}
		return app.TaskState{TaskInfo: checkpoint.TaskInfo{Task: one}, Latest: &app.Report{Instance: instance, Status: status}}
	}
	us := kafkaconn.ClientID()
	s.merge([]app.TaskState{report("p10", "b", 0), report("p0", "b", 0), report("p1", "dead", time.Minute), report("p2", us, 0)},
		[]task.Status{{Task: "p0"}})
	var got []string
	for _, one := range s.tasks {
		got = append(got, string(one.Task)+"="+one.owner)
	}
	if want := []string{"p0=" + us, "p1=", "p2=", "p10=b"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRatesSurviveAMove(t *testing.T) {
	of, h := &subject{plan: prepareTestJob(t).Plan}, &history{}
	for i, c := range []struct {
		owner  string
		events uint64
		want   float64
	}{{"a", 1000, 0}, {"a", 1500, 100}, {"a", 2000, 100}, {"b", 9000, 0}, {"b", 9250, 50}, {"b", 10, 0}, {"b", 60, 10}} {
		s := &survey{subject: of, at: noon.Add(time.Duration(i) * 5 * time.Second)}
		s.tasks = []surveyedTask{{busyTask(of.plan, s.at), c.owner}}
		s.tasks[0].Stats.Inputs[0].Events = c.events
		if points := h.record(s); s.rates[eventsRead] != c.want || len(points) != i {
			t.Errorf("reading %d: %v a second and %d points, want %v", i, s.rates[eventsRead], len(points), c.want)
		}
	}
}

func TestResultCellsKeepTheirOrderAndDigits(t *testing.T) {
	got := cellsOf(`{"z":9007199254740993,"1":"<b>\n","a":null,"r":{"x":[1]}}`)
	if want := []cell{{"z", "9007199254740993"}, {"1", `<b>\n`}, {"a", "null"}, {"r", `{"x":[1]}`}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
