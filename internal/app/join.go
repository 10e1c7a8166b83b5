package app

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
	"tidemark/internal/source/kafka"
	"tidemark/internal/task"
)

// errDone ends a membership whose one task has finished.
var errDone = errors.New("the run is done")

// membership says how an instance takes part in its run's consumer group.
type membership struct {
	topics []string
	taskOf func(topic string, partition int32) string
	// run runs a task until the context ends. An error ends the membership.
	run func(ctx context.Context, task string) error
	// hasRun says that the job has stored state.
	hasRun bool
}

// join runs the tasks that the group gives this instance until the context ends, and then stops them and leaves.
func (in *Instance) join(ctx context.Context, m membership) error {
	runID, err := in.admit(ctx, m.hasRun)
	if err != nil {
		return unlessStopped(ctx, err)
	}
	data, _ := json.Marshal(memberData{RunID: runID, Outputs: in.destinations()})
	tasks := &heldTasks{run: m.run, admitted: make(chan struct{}), failed: make(chan error, 1)}
	member, err := kafka.Join(ctx, in.cluster, kafka.GroupConfig{
		Name: in.spec.Run, Topics: m.topics, SessionTimeout: in.Job.Kafka.SessionTimeout, Log: in.servers.Log, Data: data,
		TaskOf: m.taskOf, Assigned: func(task string) { tasks.start(ctx, task) }, Revoked: tasks.stop,
	})
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer member.Leave()
	in.servers.Log.Info("instance started", "job", in.Job.Name, "group", in.spec.Run, "instance", kafkaconn.ClientID())
	background, stop := context.WithCancel(ctx)
	var chores sync.WaitGroup
	defer chores.Wait()
	defer stop()
	chores.Go(func() {
		// Two that start together each find an empty group, so each looks again before it runs a task.
		for !member.Joined() && retry.Sleep(background, 5*time.Millisecond) == nil {
		}
		if err := in.checkPeers(background, member.ID()); err != nil {
			tasks.fail(err)
			return
		}
		in.member.Store(member)
		close(tasks.admitted)
	})
	for reports := time.Tick(reportEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case err := <-member.Failed():
			return err
		case err := <-tasks.failed:
			return unlessStopped(ctx, err)
		case <-reports:
			in.report(ctx, runID)
		}
	}
}

// admit makes the checks that come before joining, and gives the run's id.
func (in *Instance) admit(ctx context.Context, hasRun bool) (runID string, err error) {
	if err := in.checkPeers(ctx, ""); err != nil {
		return "", err
	}
	if err := in.retry(ctx, func() error { return in.takePrefixes(ctx, hasRun) }); err != nil {
		return "", err
	}
	err = in.retry(ctx, func() (err error) {
		runID, err = in.store.EstablishID(ctx, rand.Text())
		return err
	})
	return runID, err
}

func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (in *Instance) retry(ctx context.Context, call func() error) error {
	return retry.Do(ctx, call, func(err error) {
		if !errors.Is(err, kafkaconn.ErrRebalancing) {
			in.servers.Log.Warn("retrying a call to a server", "error", err.Error())
		}
	})
}

// heldTasks runs each task that the group has given the instance in a goroutine of its own.
type heldTasks struct {
	run      func(ctx context.Context, task string) error
	admitted chan struct{} // closed once tasks may run
	failed   chan error    // the first failure
	stops    sync.Map      // task to func(cause error), which returns once it has stopped
}

func (h *heldTasks) start(ctx context.Context, task string) {
	// Only a revocation stops a task, so that it still holds its partitions while it checkpoints.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() {
		select {
		case <-h.admitted:
			h.fail(h.run(ctx, task))
		case <-ctx.Done():
		}
	})
	h.stops.Store(task, func(cause error) {
		cancel(cause)
		running.Wait()
	})
}

func (h *heldTasks) stop(name string, lost bool) {
	cause := errors.New("the task is moving")
	if lost {
		cause = task.ErrLost
	}
	if stop, held := h.stops.LoadAndDelete(name); held {
		stop.(func(error))(cause)
	}
}

func (h *heldTasks) fail(err error) {
	if err == nil {
		return
	}
	select {
	case h.failed <- err:
	default:
	}
}
