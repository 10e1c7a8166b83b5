package monitor

import (
	"context"
	"time"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/sink"
	"tidemark/internal/task"
)

const shownLetters = 20

// Run is what the server reads of a live or bounded run. *app.Instance documents the methods.
type Run interface {
	Ready() bool
	Statuses() []task.Status
	Totals() task.Status
	ReferenceErrors() map[string]uint64
	Tasks(context.Context) ([]app.TaskState, error)
	LogEnds(context.Context) (app.Ends, error)
}

// Letters is a job's store of dead letters.
type Letters interface {
	Latest(ctx context.Context, count int) ([]sink.StoredLetter, error)
}

// TriggerRun is a row of the dashboard's table of triggered runs.
type TriggerRun struct {
	Trigger  string    `json:"trigger"`
	Interval string    `json:"interval"` // the stretch of time that it covers, in words
	State    string    `json:"state"`    // "failed" shows in red, and in the verdict if it is the trigger's first row
	Attempts int       `json:"attempts"`
	Time     time.Time `json:"time,omitzero"`
}

// subject is what the server knows of, each part nil until it is told.
type subject struct {
	job      *job.Job
	plan     *plan.Plan
	letters  *cache[[]sink.StoredLetter]
	triggers *cache[[]TriggerRun]

	run     Run
	reports *cache[[]app.TaskState]
	logEnds *cache[app.Ends]

	// What the runs that have ended counted.
	past                task.Status
	pastReferenceErrors map[string]uint64
}

func (s *Server) current() subject {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.subject
}

func (s *Server) change(edit func(*subject)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	edit(&s.subject)
}

// Attach names the job, once.
func (s *Server) Attach(prepared *app.Prepared, letters Letters) {
	latest := func(ctx context.Context) ([]sink.StoredLetter, error) { return letters.Latest(ctx, shownLetters) }
	s.change(func(to *subject) { to.job, to.plan, to.letters = prepared.Job, prepared.Plan, newCache(latest) })
	s.Register(collector{s})
}

// Watch shows a run, which has that plan, until the returned function is called. Runs take turns,
// and the counters of each go on from those before.
func (s *Server) Watch(p *plan.Plan, run Run) (stop func()) {
	s.change(func(to *subject) {
		to.plan, to.run, to.reports, to.logEnds = p, run, newCache(run.Tasks), newCache(run.LogEnds)
	})
	return func() {
		s.change(func(to *subject) {
			to.past, to.pastReferenceErrors = to.totals(), to.referenceErrors()
			to.past.DropState()
			to.run, to.reports, to.logEnds = nil, nil, nil
		})
	}
}

// ShowRuns adds a table of triggered runs to the dashboard. List gives them newest first, and is called
// at most once a second.
func (s *Server) ShowRuns(list func(context.Context) ([]TriggerRun, error)) {
	s.change(func(to *subject) { to.triggers = newCache(list) })
}

// totals sums all that this process has counted, with an entry for each input, step and output.
func (s *subject) totals() task.Status {
	totals := task.NewTotals(s.plan)
	totals.Add(s.past)
	if s.run != nil {
		totals.Add(s.run.Totals())
	}
	return totals
}

func (s *subject) referenceErrors() map[string]uint64 {
	var running map[string]uint64
	if s.run != nil {
		running = s.run.ReferenceErrors()
	}
	counts := map[string]uint64{}
	for _, reference := range s.plan.References {
		counts[reference.Alias] = s.pastReferenceErrors[reference.Alias] + running[reference.Alias]
	}
	return counts
}
