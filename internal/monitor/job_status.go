package monitor

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/monitor/rows"
	"tidemark/internal/plan"
	"tidemark/internal/task"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

// jobStatus is the whole job at one moment: this instance's tasks as they stand, and the others as last reported.
type jobStatus struct {
	*target
	at                    time.Time
	tasks                 []taskStatus
	ends                  app.Ends
	histories             []trigger.Machine
	redisErr, kafkaErr    error
	redisFull, noInstance bool
	totals                task.Status // since each task came to its owner

	// history.record adds these.
	measured      bool           // some task has two readings, so a rate of zero means that nothing happened
	rates, recent rates          // recent is the counts that the rates come from
	trend         float64        // the backlog's change a second
	charts        [][]rows.Chart // for each output
}

type taskStatus struct {
	task.Status
	owner   string       // empty if it has none
	earlier *task.Status // from its report, if that has one
}

func readJobStatus(of *target) *jobStatus {
	s := &jobStatus{target: of}
	var stored []app.TaskState
	var asking sync.WaitGroup
	asking.Go(func() { s.ends, s.kafkaErr = of.logEnds.get() })
	// These ask the same Redis as the reports, whose error says when it is away.
	asking.Go(func() { s.histories, _ = of.triggers.get() })
	asking.Go(func() { s.redisFull, _ = of.fullness.get() })
	stored, s.redisErr = of.reports.get()
	asking.Wait()
	s.redisFull = s.redisFull && s.redisErr == nil
	var own []task.Status
	if of.run != nil {
		own = of.run.Statuses()
	}
	s.at = time.Now()
	s.merge(stored, own)
	return s
}

func (s *jobStatus) merge(stored []app.TaskState, own []task.Status) {
	tasks := map[string]taskStatus{}
	for _, state := range stored {
		t := taskStatus{Status: task.Status{Task: state.Task, Watermark: value.Beginning}}
		if state.Latest != nil {
			t.Status, t.earlier = state.Latest.Status, state.Latest.Earlier
		}
		if state.CheckpointAt != 0 && !s.triggered() {
			t.CheckpointAt, t.CheckpointBytes = state.CheckpointAt.Go(), int(state.CheckpointSize)
		}
		// Our own report outlives our hold on a task.
		if !s.noInstance && state.Owned(s.at) && state.Latest.Instance != kafkaconn.ClientID() {
			t.owner = state.Latest.Instance
		}
		tasks[t.Task] = t
	}
	for _, status := range own {
		tasks[status.Task] = taskStatus{Status: status, owner: kafkaconn.ClientID()}
	}
	s.tasks = slices.SortedFunc(maps.Values(tasks), func(a, b taskStatus) int {
		return cmp.Or(len(a.Task)-len(b.Task), cmp.Compare(a.Task, b.Task))
	})
	s.totals = task.NewTotals(s.plan)
	for _, t := range s.tasks {
		s.totals.Add(t.Status)
	}
	if s.triggered() && s.run != nil {
		s.totals = s.target.totals() // a run's task is gone once it ends
	}
}

func (s *jobStatus) notices() (notices []string) {
	for _, t := range s.tasks {
		notices = task.MergeNotices(notices, t.Notices)
	}
	return notices
}

func (s *jobStatus) findTask(test func(taskStatus) bool) *taskStatus {
	if i := slices.IndexFunc(s.tasks, test); i >= 0 {
		return &s.tasks[i]
	}
	return nil
}

func (s *jobStatus) backlog() (total int64) {
	for _, t := range s.tasks {
		for _, partition := range t.Partitions {
			total += s.ends.Backlog(partition)
		}
	}
	return total
}

// delay is the worst watermark delay in seconds, or nil while time has not started.
func (s *jobStatus) delay() *float64 {
	lowest := value.Never
	for _, t := range s.tasks {
		if t.Watermark >= 0 || s.plan.Shape != plan.Partitioned {
			lowest = min(lowest, t.Watermark)
		}
	}
	return s.secondsBehind(lowest)
}

func (s *jobStatus) secondsBehind(watermark value.Time) *float64 {
	if delay, known := delayOf(watermark, s.at); known {
		return new(delay.Seconds())
	}
	return nil
}
