package app

import (
	"context"
	"slices"
	"time"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/task"
)

const (
	reportEvery = 2 * time.Second
	// staleAfter is how old a task's report may be before its owner counts as gone.
	staleAfter = 5 * reportEvery
	// RateSpan is the time over which rates are taken. It levels out windows of a few seconds, whose results come all at once.
	RateSpan = 15 * time.Second
)

// Report is what a task's owner leaves in Redis for `status` and for other instances' dashboards.
type Report struct {
	Instance string
	Status   task.Status
	// Earlier has the task's counters and offsets of up to RateSpan before, so that one report gives rates.
	Earlier *task.Status `json:",omitempty"`
}

// Owned reports whether the task's owner has been heard from lately.
func (t *TaskState) Owned(now time.Time) bool {
	return t.Latest != nil && now.Sub(t.Latest.Status.At) < staleAfter
}

// RedisFull reports whether Redis refuses writes for lack of memory, and so takes no reports either.
func (in *Instance) RedisFull(ctx context.Context) (bool, error) { return in.servers.Redis.Full(ctx) }

// nextReports describes the tasks that this instance holds. Each task remembers what it has reported.
func (in *Instance) nextReports() (reports []Report) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	for _, running := range in.tasks {
		status := *running.status.Load()
		report := Report{Instance: kafkaconn.ClientID(), Status: status}
		running.reported = slices.DeleteFunc(running.reported, func(old *task.Status) bool { return status.At.Sub(old.At) > RateSpan })
		if len(running.reported) > 0 {
			report.Earlier = running.reported[0]
		}
		if n := len(running.reported); n == 0 || status.At.After(running.reported[n-1].At) {
			status.Outputs = slices.Clone(status.Outputs)
			for i := range status.Outputs {
				status.Outputs[i].Recent = nil
			}
			running.reported = append(running.reported, &status)
		}
		reports = append(reports, report)
	}
	return reports
}
