package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/job"
	"tidemark/internal/retry"
	"tidemark/internal/source"
	"tidemark/internal/source/kafka"
	"tidemark/internal/task"
	"tidemark/internal/trigger"
)

// triggersGroup follows the job's name in the group that picks who fires, and is the name of its one task.
const triggersGroup = "triggers"

// Triggered is this process's share of a job that runs only when its triggers fire. The runs under way
// count as the tasks of its Instance, which reads nothing itself.
type Triggered struct{ *Instance }

// NewTriggered prepares a job that has triggers.
func NewTriggered(j *job.Job, servers *Servers) (Triggered, error) {
	p, err := prepare(j, true)
	if err != nil {
		return Triggered{}, err
	}
	spec := p.spec()
	spec.Run, spec.Bounded = j.Name+"."+triggersGroup, true
	return Triggered{newInstance(p, servers, spec)}, nil
}

// Definitions lists a job's triggers.
func Definitions(j *job.Job) []*trigger.Definition {
	var all []*trigger.Definition
	for _, t := range j.Triggers {
		all = append(all, define(j, t))
	}
	return all
}

func define(j *job.Job, t job.Trigger) *trigger.Definition {
	return &trigger.Definition{Trigger: t, Settling: Range{}.SettledAt(j)}
}

func (t Triggered) storeOf(name string) *trigger.Redis {
	return trigger.NewRedis(t.servers.Redis, job.TriggerRef{Job: t.Job.Name, Trigger: name})
}

// runName names the state of one run of a trigger.
func (t Triggered) runName(name string, id uint64) string {
	return fmt.Sprintf("%s.trigger.%s.%d", t.Job.Name, strings.ToLower(name), id)
}

// Run joins the group, and fires the triggers for as long as the group picks this instance. It returns when the
// context ends, once the runs under way have saved their checkpoints, or early if a trigger fails for good.
func (t Triggered) Run(ctx context.Context) error {
	histories, err := t.Histories(ctx)
	if err != nil {
		return err
	}
	topics, err := t.check(ctx, histories)
	if err != nil {
		return err
	}
	return t.join(ctx, membership{
		topics: topics, taskOf: func(string, int32) string { return triggersGroup }, run: t.fire,
		hasRun: slices.ContainsFunc(histories, func(h trigger.Machine) bool { return len(h.Runs) > 0 }),
	})
}

// check fails at once on what would fail every run, and gives the topics that the group stands on.
func (t Triggered) check(ctx context.Context, histories []trigger.Machine) (topics []string, err error) {
	for _, h := range histories {
		if err = h.Definition.Check(h.State); err == nil && h.Definition.Topic != "" {
			_, err = t.servers.Kafka.Partitions(ctx, h.Definition.Topic)
		}
		if err != nil {
			return nil, fmt.Errorf("trigger %s: %w", h.Definition.Name, err)
		}
	}
	// This fails while a savepoint is half loaded.
	if _, err := t.servers.store(t.Job.Name).RunMetadata(ctx); err != nil {
		return nil, err
	}
	if err := t.checkServers(ctx); err != nil {
		return nil, err
	}
	if topics, err := t.groupTopics(ctx); len(topics) > 0 || err != nil {
		return topics, err
	}
	// A group can assign only partitions. This one stays empty.
	own := "tidemark." + t.spec.Run
	return []string{own}, t.cluster.EnsureTopic(ctx, own, 1)
}

// fire runs every trigger until the context ends, or one of them fails for good.
func (t Triggered) fire(ctx context.Context, _ string) error {
	t.servers.Log.Info("this instance fires the triggers")
	defer func() {
		t.servers.Log.Info("this instance no longer fires the triggers", "lost", errors.Is(context.Cause(ctx), task.ErrLost))
	}()
	firers, firing := errgroup.WithContext(ctx)
	for _, d := range Definitions(t.Job) {
		firers.Go(func() error {
			if err := t.firer(d).Run(firing); err != nil {
				return fmt.Errorf("trigger %s: %w", d.Name, err)
			}
			return nil
		})
	}
	return firers.Wait()
}

func (t Triggered) firer(d *trigger.Definition) *trigger.Firer {
	log := t.servers.Log.With("trigger", d.Name)
	return &trigger.Firer{
		Definition: d, Store: t.storeOf(d.Name), Confirm: t.confirm, Log: log,
		StoreOf: func(ref job.TriggerRef) trigger.Store { return trigger.NewRedis(t.servers.Redis, ref) },
		NewLog:  func() source.Log { return kafka.NewLog([]kafka.Input{{Cluster: t.servers.Kafka, Topic: d.Topic}}, log) },
		Execute: func(ctx context.Context, run trigger.Run) (string, error) { return t.execute(ctx, d, run) },
		Remove:  func(ctx context.Context, id uint64) error { return forgetRun(ctx, t.servers, t.runName(d.Name, id)) },
	}
}

func (t Triggered) confirm(ctx context.Context) error {
	return t.member.Load().Confirm(ctx, triggersGroup)
}

// Send applies a command to one of the job's triggers, whichever instance fires it.
func (t Triggered) Send(ctx context.Context, name string, c trigger.Command) (*trigger.Run, error) {
	found, err := t.Job.Trigger(name)
	if err != nil {
		return nil, err
	}
	return trigger.Send(ctx, define(t.Job, found), t.storeOf(found.Name), c)
}

// Histories reads the state of every trigger.
func (t Triggered) Histories(ctx context.Context) ([]trigger.Machine, error) {
	var all []trigger.Machine
	for _, d := range Definitions(t.Job) {
		state, err := trigger.Read(ctx, t.storeOf(d.Name))
		if err != nil {
			return nil, fmt.Errorf("trigger %s: %w", d.Name, err)
		}
		all = append(all, trigger.Machine{Definition: d, State: state})
	}
	return all, nil
}

// Tasks describes the runs under way, on whichever instance they are.
func (t Triggered) Tasks(ctx context.Context) ([]TaskState, error) {
	tasks, err := t.Instance.Tasks(ctx)
	return slices.DeleteFunc(tasks, func(task TaskState) bool { return !task.Owned(time.Now()) }), err
}

// Forget removes the triggers' histories, and the checkpoints of their unfinished runs. No instance may be up.
func (t Triggered) Forget(ctx context.Context) error {
	return t.forget(ctx, func(run string) error { return forgetRun(ctx, t.servers, run) })
}

func (t Triggered) forget(ctx context.Context, removeRun func(run string) error) error {
	for _, d := range t.Job.Triggers {
		store := t.storeOf(d.Name)
		state, err := trigger.Read(ctx, store)
		if retry.IsPermanent(err) {
			state = new(trigger.State)
		} else if err != nil {
			return err
		}
		for _, id := range state.WithCheckpoints() {
			if err := removeRun(t.runName(d.Name, id)); err != nil {
				return err
			}
		}
		if err := store.Forget(ctx); err != nil {
			return err
		}
	}
	return nil
}
