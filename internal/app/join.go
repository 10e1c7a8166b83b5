package app

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"tidemark/internal/assign"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/retry"
	"tidemark/internal/task"
)

// errDone ends a membership whose one task has finished.
var errDone = errors.New("the run is done")

// membership says how an instance takes part in its run's consumer group.
type membership struct {
	topics []string
	taskOf func(topic string, partition int32) string
	kindOf func(topic string) int // nil if all tasks are of one kind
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
	data, _ := json.Marshal(memberData{RunID: runID, Revision: in.spec.Revision, Outputs: in.destinations()})
	tasks := assign.NewRunner(m.run, task.ErrLost)
	member, err := assign.Join(ctx, in.cluster, assign.Config{
		Name: in.spec.Run, Topics: m.topics, SessionTimeout: in.Job.Kafka.SessionTimeout, Log: in.servers.Log, Data: data,
		TaskOf: m.taskOf, KindOf: m.kindOf, Assigned: func(task string) { tasks.Start(ctx, task) }, Revoked: tasks.Stop,
	})
	if err != nil {
		return unlessStopped(ctx, err)
	}
	defer member.Leave()
	in.servers.Log.Info("instance started", "job", in.Job.Name, "group", in.spec.Run, "instance", kafkaconn.ClientID())
	background, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	workers.Go(func() {
		// Two instances that start together both find the group empty, so each checks its peers again once it has joined.
		for !member.Joined() && retry.Sleep(background, 5*time.Millisecond) == nil {
		}
		if err := in.checkPeers(background, member.ID()); err != nil {
			tasks.Fail(err)
			return
		}
		in.member.Store(member)
		tasks.Admit()
		in.sweepObjects(background)
	})
	workers.Go(func() { tasks.Fail(in.followPatterns(background, member)) })
	for reports := time.Tick(reportEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case err := <-member.Failed():
			return err
		case err := <-tasks.Failed():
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
