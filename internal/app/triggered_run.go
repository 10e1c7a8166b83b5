package app

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"

	"tidemark/internal/nocase"
	"tidemark/internal/objectstore"
	"tidemark/internal/plan"
	"tidemark/internal/record"
	"tidemark/internal/source"
	filesource "tidemark/internal/source/file"
	"tidemark/internal/source/kafka"
	"tidemark/internal/task"
	"tidemark/internal/trigger"
	"tidemark/internal/value"
)

// execute does one run of a trigger, and leaves its state for the trigger to remove once it is recorded as done.
func (t Triggered) execute(ctx context.Context, d *trigger.Definition, run trigger.Run) (summary string, err error) {
	servers := *t.servers
	servers.Log = servers.Log.With("trigger", d.Name, "run", run.ID)
	b, err := newBounded(t.Prepared, &servers, t.runName(d.Name, run.ID), Range{From: run.From, To: run.To})
	if err != nil {
		return "", err
	}
	// If Redis loses acknowledged writes in a failover, a run's number may be used again for other work.
	b.spec.Work = append(b.spec.Work, fmt.Sprint("work ", run.Work))
	// An instance that wakes from a freeze with an old query must not remove its successor's state.
	if err := b.retry(ctx, func() error { return t.confirm(ctx) }); err != nil {
		return "", err
	}
	if err := b.forgetOtherQuery(ctx); err != nil {
		return "", err
	}
	background, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	defer b.closeTables()
	if err := b.references.Start(background, &workers); err != nil {
		return "", err
	}
	slot, running := t.takeSlot(d.Name)
	defer t.retire(slot)
	id := task.Of(t.Plan, record.InputPartition{})
	deps, closeDeps, err := b.deps(id, running)
	if err != nil {
		return "", err
	}
	defer closeDeps()
	deps.Group, deps.EmitRows = firing{t}, t.emitRows
	deps.Publish = func(status task.Status) {
		status.Task = slot
		running.status.Store(&status)
	}
	if run.File != "" {
		if err := b.feedFile(d, run.Work); err != nil {
			return "", err
		}
	}
	status, err := task.Run(ctx, b.spec, deps, id)
	if deps.Publish(status); err == nil && status.Phase != task.Done {
		err = ErrInterrupted
	}
	return b.Summary(status), err
}

// takeSlot lists a run as a task. Names are used again, so that metrics do not gain a series with every run.
func (t Triggered) takeSlot(name string) (string, *runningTask) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for n := 1; ; n++ {
		if slot := fmt.Sprintf("%s.%d", name, n); t.tasks[slot] == nil {
			t.tasks[slot] = new(runningTask)
			t.tasks[slot].status.Store(&task.Status{Task: slot, Phase: task.Restoring, Watermark: value.Beginning})
			return slot, t.tasks[slot]
		}
	}
}

func (p *Prepared) inputNamed(name string) int {
	return nocase.IndexBy(p.Plan.Inputs, name, func(input *plan.Input) string { return input.Alias })
}

func (p *Prepared) checkTriggers() error {
	for _, t := range p.Job.Triggers {
		if t.Input != "" && p.inputNamed(t.Input) < 0 {
			return fmt.Errorf("trigger %s gives its files to the input %s, which the query does not read", t.Name, t.Input)
		}
	}
	return nil
}

// feedFile puts a created file in the place of an input's topic.
func (b Bounded) feedFile(d *trigger.Definition, work trigger.Work) error {
	i := b.inputNamed(d.Input)
	if i < 0 {
		return fmt.Errorf("the trigger no longer has an input to give %s to", work.File)
	}
	input := b.Plan.Inputs[i]
	file := filesource.File{
		Path: filepath.Join(d.Directory, work.File), Input: i, Format: b.Job.Inputs[input.Alias].Format, Paths: input.Paths, Width: input.Width,
		Respelled: input.Respelled, Watch: b.watches[i],
	}
	if d.Storage != nil {
		store, err := objectstore.Open(*d.Storage)
		if err != nil {
			return err
		}
		file.Store, file.Path = store, work.File
	}
	b.newLog = func(topics []kafka.Input, log *slog.Logger) source.Log {
		topics[i].Topic, topics[i].Topics = "", nil
		return newFileLog(file, work.Version, topics, log)
	}
	return nil
}

// firing is a triggered run's view of the group. Being the instance that fires is what keeps others from the run,
// so it needs no group of its own, which would cost a rebalance for each interval.
type firing struct{ Triggered }

func (f firing) Confirm(ctx context.Context, _ task.ID) error { return f.confirm(ctx) }

// Commit stores nothing. A task commits between its claim and its first write, and confirming then stops an instance
// that froze just before the claim from repeating a run that its successor has finished and removed.
func (f firing) Commit(ctx context.Context, _ map[record.InputPartition]int64) error {
	return f.confirm(ctx)
}

func (firing) Committed(context.Context) (map[record.InputPartition]int64, error) { return nil, nil }
