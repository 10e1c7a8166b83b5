package monitor

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// survey is the whole job at one moment: this instance's tasks as they stand, and the others as last reported.
type survey struct {
	*subject
	at                 time.Time
	tasks              []surveyedTask
	ends               app.Ends
	redisErr, kafkaErr error
	totals             task.Status // since each task came to its owner

	// history.record adds these.
	rates rates
	trend float64 // the backlog's change a second
}

type surveyedTask struct {
	task.Status
	owner string // empty if it has none
}

func takeSurvey(of *subject) *survey {
	s := &survey{subject: of}
	var stored []app.TaskState
	var asking sync.WaitGroup
	asking.Go(func() { s.ends, s.kafkaErr = of.logEnds.get() })
	stored, s.redisErr = of.reports.get()
	asking.Wait()
	var own []task.Status
	if of.run != nil {
		own = of.run.Statuses()
	}
	s.at = time.Now()
	s.merge(stored, own)
	return s
}

func (s *survey) merge(stored []app.TaskState, own []task.Status) {
	tasks := map[string]surveyedTask{}
	for _, state := range stored {
		one := surveyedTask{Status: task.Status{Task: state.Task, Watermark: value.Beginning}}
		if state.Latest != nil {
			one.Status = state.Latest.Status
		}
		// Our own report outlives our hold on a task.
		if state.Owned(s.at) && state.Latest.Instance != kafkaconn.ClientID() {
			one.owner = state.Latest.Instance
		}
		tasks[one.Task] = one
	}
	for _, status := range own {
		tasks[status.Task] = surveyedTask{status, kafkaconn.ClientID()}
	}
	s.tasks = slices.SortedFunc(maps.Values(tasks), func(a, b surveyedTask) int {
		return cmp.Or(len(a.Task)-len(b.Task), cmp.Compare(a.Task, b.Task))
	})
	s.totals = task.NewTotals(s.plan)
	for _, one := range s.tasks {
		s.totals.Add(one.Status)
	}
}

func (s *survey) findTask(test func(surveyedTask) bool) *surveyedTask {
	if i := slices.IndexFunc(s.tasks, test); i >= 0 {
		return &s.tasks[i]
	}
	return nil
}

func (s *survey) backlog() (total int64) {
	for _, task := range s.tasks {
		for _, partition := range task.Partitions {
			total += s.ends.Backlog(partition)
		}
	}
	return total
}

// delay is the worst watermark delay in seconds, or nil while some task's time has not started.
func (s *survey) delay() *float64 {
	lowest := value.Never
	for _, task := range s.tasks {
		lowest = min(lowest, task.Watermark)
	}
	return s.secondsBehind(lowest)
}

func (s *survey) secondsBehind(watermark value.Time) *float64 {
	if delay, known := delayOf(watermark, s.at); known {
		return new(delay.Seconds())
	}
	return nil
}

// slowest finds the input partition of those tasks whose time is furthest back, and how far the foremost
// is ahead of it. It gives nil if they are level.
func (s *survey) slowest(tasks []surveyedTask) (slowest *task.PartitionStatus, lead value.Time) {
	foremost, internal := value.Beginning, task.InputName(s.plan, len(s.plan.Inputs))
	for _, one := range tasks {
		for i, partition := range one.Partitions {
			if partition.Input == internal || partition.Watermark == value.Never {
				continue
			}
			if foremost = max(foremost, partition.Watermark); slowest == nil || partition.Watermark < slowest.Watermark {
				slowest = &one.Partitions[i]
			}
		}
	}
	if slowest == nil || slowest.Watermark == foremost {
		return nil, 0
	}
	return slowest, foremost - max(slowest.Watermark, 0)
}
