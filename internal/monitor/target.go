package monitor

import (
	"context"
	"sync"

	"tidemark/internal/app"
	"tidemark/internal/job"
	"tidemark/internal/plan"
	"tidemark/internal/sink"
	"tidemark/internal/task"
	"tidemark/internal/trigger"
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
	Members(context.Context) (int, error)
	RedisFull(context.Context) (bool, error)
}

// Letters is a job's store of dead letters.
type Letters interface {
	Latest(ctx context.Context, count int) ([]sink.StoredLetter, error)
}

// target is what the server knows of, each part nil until it is told.
type target struct {
	job       *job.Job
	plan      *plan.Plan
	canRevise func() bool
	letters   *cache[[]sink.StoredLetter]
	triggers  *cache[[]trigger.Machine]

	run      Run
	reports  *cache[[]app.TaskState]
	logEnds  *cache[app.Ends]
	fullness *cache[bool]

	// What the runs that have ended counted.
	past                task.Status
	pastReferenceErrors map[string]uint64
}

func (s *Server) current() target {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.target
}

func (s *Server) change(edit func(*target)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	edit(&s.target)
}

// Attach names the job, once.
func (s *Server) Attach(prepared *app.Prepared, letters Letters) {
	latest := func(ctx context.Context) ([]sink.StoredLetter, error) { return letters.Latest(ctx, shownLetters) }
	s.change(func(to *target) {
		to.job, to.plan, to.letters = prepared.Job, prepared.Plan, newCache(latest)
		to.canRevise = sync.OnceValue(func() bool { return app.CanRevise(prepared.Job) })
	})
	s.Register(collector{s})
}

// Watch shows a run, which has that plan, until the returned function is called. Runs take turns,
// and the counters of each go on from those before.
func (s *Server) Watch(p *plan.Plan, run Run) (stop func()) {
	s.change(func(to *target) {
		to.plan, to.run = p, run
		to.reports, to.logEnds, to.fullness = newCache(run.Tasks), newCache(run.LogEnds), newCache(run.RedisFull)
		if to.triggered() {
			// Its runs have fixed ends and ask Kafka for none, so another question must show an outage.
			to.logEnds = newCache(func(ctx context.Context) (app.Ends, error) {
				_, err := run.Members(ctx)
				return nil, err
			})
		}
	})
	return func() {
		s.change(func(to *target) {
			to.past, to.pastReferenceErrors = to.totals(), to.referenceErrors()
			to.past.DropState()
			to.run, to.reports, to.logEnds, to.fullness = nil, nil, nil, nil
		})
	}
}

func (s *target) triggered() bool { return len(s.job.Triggers) > 0 }

// totals sums all that this process has counted, with an entry for each input, operator and output.
func (s *target) totals() task.Status {
	totals := task.NewTotals(s.plan)
	totals.Add(s.past)
	if s.run != nil {
		totals.Add(s.run.Totals())
	}
	return totals
}

func (s *target) referenceErrors() map[string]uint64 {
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
