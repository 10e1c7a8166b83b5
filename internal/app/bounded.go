package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark/internal/checkpoint"
	"tidemark/internal/job"
	"tidemark/internal/retry"
	"tidemark/internal/task"
	"tidemark/internal/value"
)

// ErrInterrupted ends a bounded run that was stopped before it was done.
var ErrInterrupted = errors.New("the run was interrupted; the same command resumes it")

// Range bounds a run to the results stamped in (From, To]. The zero Range is the whole log as it stands.
type Range struct{ From, To value.Time }

// boundedName matches what follows the job's name in the groups of bounded runs and of triggers.
var boundedName = regexp.MustCompile(`^(` + triggersGroup + `|until-end|\d{8}T[\d.]+-\d{8}T[\d.]+)$`)

func (r Range) name() string {
	if r == (Range{}) {
		return "until-end"
	}
	const layout = "20060102T150405.9999999"
	return r.From.Go().Format(layout) + "-" + r.To.Go().Format(layout)
}

// SettledAt is when the last event that can bear on the range must have arrived.
func (r Range) SettledAt(j *job.Job) value.Time {
	// A second covers what a quiet partition's estimate leaves for records in flight.
	settled := r.To + value.Second + j.Ordering.Revises()
	switch {
	case j.Ordering == nil:
		return settled
	case j.Ordering.LateArrival == value.Never:
		return settled + j.Ordering.OutOfOrder
	default:
		return settled + j.Ordering.LateArrival
	}
}

// Bounded is a run that ends. It is one task, with a group and state of its own.
type Bounded struct {
	*Instance
	replaces bool // see Replacing
}

// NewBounded prepares a bounded run of a job.
func NewBounded(j *job.Job, servers *Servers, r Range) (Bounded, error) {
	p, err := prepare(j, true)
	if err != nil {
		return Bounded{}, err
	}
	for _, input := range p.Plan.Inputs {
		if j.Inputs[input.Alias].Topic == "" {
			return Bounded{}, fmt.Errorf("input %s has no topic to read: only its trigger feeds it; to run the query on a file, use `processor query`", input.Alias)
		}
	}
	return newBounded(p, servers, j.Name+"."+r.name(), r)
}

// newBounded needs a job that is prepared as one task. Run names the state.
func newBounded(p *Prepared, servers *Servers, run string, r Range) (Bounded, error) {
	j, spec := p.Job, p.spec()
	spec.Run, spec.Bounded = run, true
	// Any edit starts an interrupted run afresh, so that its results are those of one query.
	spec.Work = append(spec.Work, fmt.Sprintf("query %x", xxh3.HashString(fmt.Sprint(j.Query, storedOrdering(j.Ordering), j.Functions))))
	if spec.StartNow {
		spec.StartNow, spec.From = false, value.Beginning
	}
	spec.WithoutProvisional()
	if r != (Range{}) {
		if settled := r.SettledAt(j); settled >= value.TimeOf(time.Now()) {
			return Bounded{}, fmt.Errorf("results up to %s are not complete yet: events for them may arrive until %s",
				task.DescribeWatermark(r.To), task.DescribeWatermark(settled))
		}
		spec.From, spec.To = r.From+value.Tick, r.To
	}
	return Bounded{Instance: newInstance(p, servers, spec)}, nil
}

// storedOrdering prints as the stored runs have it, which name revise_within only if they revise.
func storedOrdering(o *job.Ordering) any {
	if o == nil || o.ReviseWithin > 0 {
		return o
	}
	return &struct {
		OutOfOrder, LateArrival value.Time
		Drop                    bool
	}{o.OutOfOrder, o.LateArrival, o.Drop}
}

// Run reads the range, writes its results and removes the run's state.
func (b Bounded) Run(ctx context.Context) (task.Status, error) {
	var status task.Status
	// The run is one task, and serve returns only once that has stopped.
	err := b.serve(ctx, func(holding context.Context, name string) (err error) {
		if err := b.forgetOtherQuery(holding); err != nil {
			return unlessStopped(holding, err)
		}
		if status, err = b.runTask(holding, name); err == nil && status.Phase == task.Done {
			// Both happen while the task is still ours. If the first is interrupted, the state lets the same command finish it.
			if err = b.removeStale(ctx, status); err == nil {
				err = cmp.Or(b.forget(ctx), errDone)
			} else {
				status.Phase = task.Running
			}
		}
		return err
	})
	if errors.Is(err, errDone) {
		err = nil
	}
	if err == nil && status.Phase != task.Done {
		err = ErrInterrupted
	}
	if err == nil || retry.IsPermanent(err) && b.forgetIfUnstarted(ctx) {
		// This fails if another instance waits to repeat the run, and the broker expires the group in any case.
		_ = b.cluster.DeleteGroup(ctx, b.spec.Run)
	}
	return status, err
}

// Summary says what a finished run did, and whether part of its range could not be completed.
func (b Bounded) Summary(status task.Status) string {
	if b.spec.To == value.Never || !b.Plan.Stateful || status.CompleteBefore > b.spec.To {
		return status.Summary()
	}
	return fmt.Sprintf("%s; results after %s count as incomplete, because a partition has no later event and late_arrival is none",
		status.Summary(), task.DescribeWatermark(max(status.CompleteBefore, b.spec.From)))
}

// forgetIfUnstarted removes what a run left that was refused before it read anything, and reports whether it did.
func (b Bounded) forgetIfUnstarted(ctx context.Context) bool {
	tasks, err := b.store.Tasks(ctx)
	started := slices.ContainsFunc(tasks, func(task checkpoint.TaskInfo) bool { return task.JournalLength > 0 || task.CheckpointAt != 0 })
	return err == nil && !started && forgetRun(ctx, b.servers, b.spec.Run) == nil && b.releasePrefixes(ctx) == nil
}

func (b Bounded) forgetOtherQuery(ctx context.Context) error {
	err := b.retry(ctx, func() error { return task.CheckState(ctx, b.store, b.spec) })
	if !errors.Is(err, task.ErrOtherQuery) {
		return err
	}
	b.servers.Log.Warn("an interrupted run of this range had another query; starting again")
	return b.forget(ctx)
}

func (b Bounded) forget(ctx context.Context) error {
	return b.retry(ctx, func() error { return forgetRun(ctx, b.servers, b.spec.Run) })
}
