package live

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/kafkaconn"
	"tidemark/internal/plan"
	"tidemark/internal/runner"
	"tidemark/internal/sink"
	"tidemark/internal/source/kafka"
)

const reportEvery = 2 * time.Second

// Instance is this process's share of one run of a job.
type Instance struct {
	*Prepared
	servers *Servers
	spec    *runner.Spec
	store   *checkpoint.Redis
	library *library
	placement
	// begin, if set, runs when a task is ours and before it starts.
	begin func(context.Context) error

	member atomic.Pointer[kafka.Group]
	ended  chan outcome // of the first task that ended by itself
	mutex  sync.Mutex
	tasks  map[runner.TaskID]*runningTask
	// departed sums the counters of the tasks that have left.
	departed runner.Status
}

type runningTask struct {
	stop    context.CancelCauseFunc
	stopped chan struct{}
	status  atomic.Pointer[runner.Status]
}

type outcome struct {
	status runner.Status
	err    error
}

// Report is what a task's owner leaves in Redis for `status`.
type Report struct {
	Instance string
	Status   runner.Status
}

// NewInstance makes an instance of the job's live run.
func NewInstance(p *Prepared, servers *Servers) *Instance { return newInstance(p, servers, p.spec()) }

func newInstance(p *Prepared, servers *Servers, spec *runner.Spec) *Instance {
	store := checkpoint.NewRedis(servers.Redis, spec.Run)
	return &Instance{
		Prepared: p, servers: servers, spec: spec, store: store, library: newLibrary(p, servers, store),
		placement: newPlacement(p, servers), ended: make(chan outcome, 1), tasks: map[runner.TaskID]*runningTask{},
		departed: runner.NewTotals(p.Plan),
	}
}

// Run runs the tasks that the group gives this instance until the context ends, and then checkpoints them
// and leaves the group. It returns early, with the cause, if a task fails for good.
func (in *Instance) Run(ctx context.Context) error {
	if err := runner.CheckState(ctx, in.store, in.spec); err != nil {
		return err
	}
	_, err := in.serve(ctx, nil)
	return err
}

// serve joins the group and waits. Finish is called for a task that is done, while it is still ours.
func (in *Instance) serve(ctx context.Context, finish func() error) (runner.Status, error) {
	if err := in.checkServers(ctx); err != nil {
		return runner.Status{}, err
	}
	background, stop := context.WithCancel(ctx)
	var chores sync.WaitGroup
	defer chores.Wait()
	defer stop()
	if err := in.library.start(background, &chores); err != nil {
		return runner.Status{}, err
	}
	joined := make(chan struct{})
	member, err := kafka.Join(ctx, in.cluster, kafka.GroupConfig{
		Name: in.spec.Run, Topics: in.topics(), SessionTimeout: in.Job.Kafka.SessionTimeout, Log: in.servers.Log,
		TaskOf: in.taskOf, Revoked: in.revoke, Assigned: func(task string) { in.assign(ctx, runner.TaskID(task), joined) },
	})
	if err != nil {
		return runner.Status{}, err
	}
	in.member.Store(member)
	close(joined)
	defer member.Leave()
	in.servers.Log.Info("instance started", "job", in.Job.Name, "group", in.spec.Run, "instance", kafkaconn.ClientID())
	reports := time.NewTicker(reportEvery)
	defer reports.Stop()
	for {
		select {
		case <-ctx.Done():
			return runner.Status{}, nil
		case err := <-member.Failed():
			return runner.Status{}, err
		case end := <-in.ended:
			if end.err == nil {
				end.err = finish()
			}
			return end.status, end.err
		case <-reports.C:
			in.report(ctx)
		}
	}
}

// checkServers fails at once on a missing topic, and makes the internal one.
func (in *Instance) checkServers(ctx context.Context) error {
	for _, input := range in.Plan.Inputs {
		settings := in.Job.Inputs[input.Alias]
		if settings.Topic == "" {
			continue
		}
		if _, err := in.servers.Cluster(settings.Kafka).Partitions(ctx, settings.Topic); err != nil {
			return fmt.Errorf("input %s: %w", input.Alias, err)
		}
	}
	for _, output := range in.Plan.Outputs {
		switch settings := in.Job.Outputs[output.Alias]; {
		case settings.Redis != nil:
			if err := sink.CheckRedis(in.servers.Redis, output.Alias, *settings.Redis); err != nil {
				return err
			}
		case settings.Kafka != nil:
			if _, err := in.servers.Cluster(settings.Kafka.Kafka).Partitions(ctx, settings.Kafka.Topic); err != nil {
				return fmt.Errorf("output %s: %w", output.Alias, err)
			}
		}
	}
	if in.Plan.Shape == plan.Repartitioned {
		return in.cluster.EnsureTopic(ctx, in.InternalTopic(), int32(in.Plan.Receivers))
	}
	return nil
}

func (in *Instance) assign(ctx context.Context, id runner.TaskID, joined <-chan struct{}) {
	// Only a revocation stops a task, so that it still holds its partitions while it checkpoints.
	ctx, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	task := &runningTask{stop: stop, stopped: make(chan struct{})}
	task.status.Store(&runner.Status{Task: id, Phase: runner.Restoring})
	in.mutex.Lock()
	in.tasks[id] = task
	in.mutex.Unlock()
	in.servers.Log.Info("task assigned", "task", string(id))
	go func() {
		defer close(task.stopped)
		<-joined
		end := in.runTask(ctx, id, task)
		if end.err != nil {
			end.err = fmt.Errorf("task %s: %w", id, end.err)
		}
		if end.err != nil || end.status.Phase == runner.Done {
			select {
			case in.ended <- end:
			default:
			}
		}
	}()
}

func (in *Instance) runTask(ctx context.Context, id runner.TaskID, task *runningTask) (end outcome) {
	if in.begin != nil {
		if end.err = in.begin(ctx); end.err != nil {
			return end
		}
	}
	world, closeWorld, err := in.world(id, task)
	if err != nil {
		return outcome{err: err}
	}
	defer closeWorld()
	end.status, end.err = runner.Run(ctx, in.spec, world, id)
	world.Publish(end.status)
	return end
}

func (in *Instance) revoke(name string, lost bool) {
	id := runner.TaskID(name)
	in.mutex.Lock()
	task := in.tasks[id]
	in.mutex.Unlock()
	if lost {
		task.stop(runner.ErrLost)
	} else {
		task.stop(errors.New("the task is moving"))
	}
	<-task.stopped
	in.retire(id)
	in.servers.Log.Info("task stopped", "task", name, "lost", lost)
}

// Ready reports whether the instance has passed its checks and joined the group, with or without tasks.
func (in *Instance) Ready() bool {
	member := in.member.Load()
	return member != nil && member.Joined()
}

// Statuses describes the tasks that this instance holds.
func (in *Instance) Statuses() []runner.Status {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	var statuses []runner.Status
	for task := range maps.Values(in.tasks) {
		statuses = append(statuses, *task.status.Load())
	}
	slices.SortFunc(statuses, func(a, b runner.Status) int {
		return cmp.Or(len(a.Task)-len(b.Task), cmp.Compare(a.Task, b.Task))
	})
	return statuses
}

// ReferenceErrors counts, for each set of reference data, the refreshes that failed.
func (in *Instance) ReferenceErrors() map[string]uint64 { return in.library.errorCounts() }

// report is a courtesy to `status`: the tasks themselves say when Redis is away.
func (in *Instance) report(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	for _, status := range in.Statuses() {
		report, _ := json.Marshal(Report{Instance: kafkaconn.ClientID(), Status: status})
		if in.store.Report(ctx, string(status.Task), report) != nil {
			return
		}
	}
}
