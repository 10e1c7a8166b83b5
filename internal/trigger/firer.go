package trigger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tidemark/internal/job"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/value"
)

// lookEvery is how often a Firer looks at the clock, for commands, and for records.
const lookEvery = 500 * time.Millisecond

// Firer fires one trigger, on the instance that the consumer group has picked.
type Firer struct {
	Definition *Definition
	Store      Store
	StoreOf    func(job.TriggerRef) Store // of a trigger that this one depends on
	NewLog     func() source.Log          // over an event trigger's topic, undecoded
	// Confirm fails unless this instance is still the one picked.
	Confirm func(context.Context) error
	// Execute does a run, or goes on with it from its checkpoint, which it leaves in place.
	Execute func(context.Context, Run) (summary string, err error)
	// Remove removes a run's checkpoint.
	Remove func(ctx context.Context, id uint64) error
	Log    *slog.Logger
}

// watcher looks outside for a trigger's causes.
type watcher interface {
	// look finds what is new since the state, which it does not change, and gives the way to record it.
	look(ctx context.Context, s *State, now value.Time) (record func(Machine), err error)
	close()
}

// attempt is a Firer's life from one claim until it is stopped or fenced.
type attempt struct {
	*Firer
	history
	watcher  watcher // nil if the type needs none
	runs     sync.WaitGroup
	launched map[uint64]bool
	ended    chan Outcome
	outcomes []Outcome // not yet stored
}

// Run fires until the context ends, and returns once its runs have stopped. It fails only for good.
func (f *Firer) Run(ctx context.Context) error {
	for {
		err := f.hold(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if !errors.Is(err, errFenced) {
			return err
		}
		f.Log.Warn("trigger is claiming its history again", "cause", err.Error())
		_ = retry.Sleep(ctx, lookEvery)
	}
}

func (f *Firer) hold(ctx context.Context) error {
	t := &attempt{
		Firer: f, history: history{definition: f.Definition, store: f.Store, owner: rand.Text()},
		launched: map[uint64]bool{}, ended: make(chan Outcome),
	}
	switch f.Definition.Type {
	case job.Storage:
		t.watcher = newFolder(f.Definition)
	case job.Event:
		t.watcher = &topic{definition: f.Definition, newLog: f.NewLog, logger: f.Log}
	}
	if t.watcher != nil {
		defer t.watcher.close()
	}
	ctx, stop := context.WithCancel(ctx)
	defer t.runs.Wait()
	defer stop()
	if err := t.retry(ctx, t.claim); err != nil {
		return err
	}
	for first := true; ; first = false {
		if err := t.retry(ctx, t.step); err != nil {
			return err
		}
		if first {
			f.Log.Info("trigger is waiting", "type", string(f.Definition.Type), "stopped", t.state.Stopped)
		}
		select {
		case <-ctx.Done():
			return nil
		case outcome := <-t.ended:
			t.outcomes = append(t.outcomes, outcome)
		case <-time.After(lookEvery):
		}
	}
}

func (t *attempt) retry(ctx context.Context, call func(context.Context) error) error {
	failures := 0
	return retry.Do(ctx, func() error {
		err := call(ctx)
		if errors.Is(err, errFenced) {
			return retry.Permanent(err)
		}
		return err
	}, func(err error) {
		if failures++; failures%20 == 1 {
			t.Log.Warn("trigger is waiting out an outage", "error", err.Error())
		}
	})
}

// claim asks the group first, so that an instance that wakes from a freeze does not take the trigger back.
func (t *attempt) claim(ctx context.Context) error {
	if err := t.Confirm(ctx); err != nil {
		return err
	}
	return t.Store.Claim(ctx, t.owner)
}

// step looks, decides, stores the decision, and acts on it.
func (t *attempt) step(ctx context.Context) error {
	if err := t.refresh(ctx); err != nil {
		return err
	}
	record := t.look(ctx)
	others, err := t.dependencies(ctx)
	if err != nil {
		return err
	}
	err = t.update(ctx, func(m Machine) error {
		for _, outcome := range t.outcomes {
			m.Finish(outcome)
		}
		record(m)
		m.Advance(others)
		return nil
	})
	if err != nil {
		return err
	}
	t.announceOutcomes()
	for _, run := range t.state.Runs {
		if run.Status == Running && !t.launched[run.ID] {
			t.launch(ctx, run)
		}
	}
	return t.sweep(ctx)
}

// look keeps a directory or topic that cannot be read from holding up the runs already queued.
func (t *attempt) look(ctx context.Context) func(Machine) {
	nothing := func(Machine) {}
	if t.watcher == nil || t.state.Stopped || t.state.room() <= 0 {
		return nothing
	}
	record, err := t.watcher.look(ctx, t.state, value.TimeOf(time.Now()))
	switch {
	case ctx.Err() != nil, err == nil && record == nil:
		return nothing
	case err != nil:
		if brief(err.Error()) != t.state.Problem {
			t.Log.Error("trigger cannot look for events, and will keep trying", "error", err.Error())
		}
		return func(m Machine) { m.Problem = brief(err.Error()) }
	}
	return func(m Machine) {
		m.Problem = ""
		record(m)
	}
}

func (t *attempt) dependencies(ctx context.Context) (map[job.TriggerRef]*State, error) {
	others := map[job.TriggerRef]*State{}
	for _, ref := range t.Definition.DependsOn {
		state, err := Read(ctx, t.StoreOf(ref))
		if err != nil {
			return nil, fmt.Errorf("%s, which it depends on: %w", ref, err)
		}
		others[ref] = state
	}
	return others, nil
}

func (t *attempt) announceOutcomes() {
	for _, o := range t.outcomes {
		delete(t.launched, o.Run.ID)
		if o.Err != nil {
			t.Log.Error("run failed", "run", o.Run.ID, "covering", o.Run.Covering(), "retries_left", max(t.Definition.Retries-o.Run.Failures, 0), "error", o.Err.Error())
		} else {
			t.Log.Info("run done", "run", o.Run.ID, "covering", o.Run.Covering(), "summary", o.Summary)
		}
	}
	t.outcomes = nil
}

func (t *attempt) launch(ctx context.Context, run Run) {
	t.launched[run.ID] = true
	t.Log.Info("run started", "run", run.ID, "covering", run.Covering(), "cause", run.Cause)
	t.runs.Go(func() {
		summary, err := t.Execute(ctx, run)
		// A run that was cut short stays running in the history, and the next owner resumes it.
		if ctx.Err() != nil {
			return
		}
		select {
		case t.ended <- Outcome{Run: run, Summary: summary, Err: err}:
		case <-ctx.Done():
		}
	})
}

func (t *attempt) sweep(ctx context.Context) error {
	litter := slices.Clone(t.state.Litter)
	if len(litter) == 0 {
		return nil
	}
	for _, id := range litter {
		if err := t.Remove(ctx, id); err != nil {
			return err
		}
	}
	return t.update(ctx, func(m Machine) error {
		m.Litter = slices.DeleteFunc(m.Litter, func(id uint64) bool { return slices.Contains(litter, id) })
		return nil
	})
}
