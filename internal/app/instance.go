package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tidemark/internal/assign"
	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/plan"
	"tidemark/internal/refdata"
	"tidemark/internal/source"
	"tidemark/internal/source/kafka"
	"tidemark/internal/table"
	"tidemark/internal/task"
)

// Instance is this process's share of one run of a job.
type Instance struct {
	*Prepared
	servers      *Servers
	spec         *task.Spec
	store        *redisstore.Store
	references   *refdata.Store
	indexes      task.Indexes
	sharedTables map[string]*table.Shared
	placement
	newLog func([]kafka.Input, *slog.Logger) source.Log

	member   atomic.Pointer[assign.Group]   // nil until the instance may run tasks
	revision atomic.Pointer[RevisionStatus] // nil in a run that has no revisions
	mutex    sync.Mutex
	tasks    map[string]*runningTask
	// departed sums the counters of the tasks that have left.
	departed task.Status
}

type runningTask struct {
	status   atomic.Pointer[task.Status]
	reported []*task.Status // oldest first; under the instance's mutex
}

// NewInstance makes an instance of the job's live run.
func NewInstance(p *Prepared, servers *Servers) *Instance { return newInstance(p, servers, p.spec()) }

func newInstance(p *Prepared, servers *Servers, spec *task.Spec) *Instance {
	store := servers.store(spec.Run)
	return &Instance{
		Prepared: p, servers: servers, spec: spec, store: store,
		references: refdata.NewStore(p.referenceInputs(), servers.Redis, store, servers.Log),
		placement:  newPlacement(p, servers), tasks: map[string]*runningTask{},
		sharedTables: p.newTables(servers),
		departed:     task.NewTotals(p.Plan),
		newLog:       func(inputs []kafka.Input, log *slog.Logger) source.Log { return kafka.NewLog(inputs, log) },
	}
}

// Run runs the tasks that the group gives this instance until the context ends, and then checkpoints them
// and leaves the group. It returns early, with the cause, if a task fails for good.
func (in *Instance) Run(ctx context.Context) error {
	if err := in.checkRevision(ctx); errors.Is(err, errSuperseded) {
		return in.standBy(ctx)
	} else if err != nil {
		return unlessStopped(ctx, err)
	}
	return in.serve(ctx, func(ctx context.Context, name string) error {
		_, err := in.runTask(ctx, name)
		return err
	})
}

// serve loads the reference data, joins the group and runs tasks.
func (in *Instance) serve(ctx context.Context, run func(ctx context.Context, task string) error) error {
	if err := in.checkServers(ctx); err != nil {
		return err
	}
	background, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	defer in.closeTables()
	if err := in.references.Start(background, &workers); err != nil {
		return err
	}
	runMetadata, err := redisstore.New(in.servers.Redis, in.Job.Name).RunMetadata(ctx)
	if err != nil && !in.spec.Bounded {
		return err
	}
	topics, err := in.groupTopics(ctx)
	if err != nil {
		return err
	}
	return in.joinInTurn(ctx, membership{topics: topics, taskOf: in.taskOf, kindOf: in.kindOf, run: run, hasRun: runMetadata.Bytes != nil})
}

func (in *Instance) checkServers(ctx context.Context) error {
	if err := in.checkInputsAndOutputs(ctx); err != nil {
		return err
	}
	return in.store.CheckObjects(ctx)
}

// checkTopics fails at once on a missing topic, which a task would wait for.
func (p *Prepared) checkTopics(ctx context.Context, servers *Servers) error {
	for i, input := range p.Inputs(servers) {
		if _, err := input.List(ctx); err != nil {
			return fmt.Errorf("input %s: %w", p.Plan.Inputs[i].Alias, err)
		}
	}
	return p.checkTables(ctx, servers)
}

// checkInputsAndOutputs fails at once on a missing topic or an output that cannot be written, and makes the internal topic.
func (in *Instance) checkInputsAndOutputs(ctx context.Context) error {
	if err := in.checkTopics(ctx, in.servers); err != nil {
		return err
	}
	if err := in.checkSinks(ctx); err != nil {
		return err
	}
	if in.Plan.Shape == plan.Repartitioned {
		return in.cluster.EnsureTopic(ctx, in.InternalTopic(), in.Plan.InternalPartitions())
	}
	return nil
}

func (in *Instance) runTask(ctx context.Context, name string) (task.Status, error) {
	id, err := task.ParseID(name)
	if err != nil {
		return task.Status{}, err
	}
	running := new(runningTask)
	running.status.Store(&task.Status{Task: name, Phase: task.Restoring})
	in.mutex.Lock()
	in.tasks[name] = running
	in.mutex.Unlock()
	in.servers.Log.Info("task assigned", "task", name)
	defer func() {
		in.retire(name)
		in.servers.Log.Info("task stopped", "task", name, "lost", errors.Is(context.Cause(ctx), task.ErrLost))
	}()
	deps, closeDeps, err := in.deps(id, running)
	if err != nil {
		return task.Status{}, fmt.Errorf("task %s: %w", id, err)
	}
	defer closeDeps()
	status, err := task.Run(ctx, in.spec, deps, id)
	if deps.Publish(status); err != nil {
		return status, fmt.Errorf("task %s: %w", id, err)
	}
	return status, nil
}

// Ready reports whether the instance has passed its checks and joined the group, with or without tasks.
func (in *Instance) Ready() bool {
	member := in.member.Load()
	return member != nil && member.Joined()
}

// Statuses describes the tasks that this instance holds.
func (in *Instance) Statuses() []task.Status {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	var statuses []task.Status
	for running := range maps.Values(in.tasks) {
		statuses = append(statuses, *running.status.Load())
	}
	slices.SortFunc(statuses, func(a, b task.Status) int {
		return cmp.Or(len(a.Task)-len(b.Task), cmp.Compare(a.Task, b.Task))
	})
	return statuses
}

// report tells `status` and instances that start what is running, and puts that back if Redis has lost it.
// It keeps quiet about failures: the tasks themselves say when Redis is away.
func (in *Instance) report(ctx context.Context, runID string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if in.store.RestoreID(ctx, runID) != nil {
		return
	}
	in.renewPrefixes(ctx)
	for _, report := range in.nextReports() {
		encoded, _ := json.Marshal(report)
		if in.store.Report(ctx, in.Revision().standing.StoredName(report.Status.Task), encoded) != nil {
			return
		}
	}
}
