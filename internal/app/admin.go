package app

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"tidemark/internal/checkpoint"
	redisstore "tidemark/internal/checkpoint/redis"
	"tidemark/internal/sink"
	redissink "tidemark/internal/sink/redis"
)

// TaskState is what Redis knows of one task.
type TaskState struct {
	checkpoint.TaskInfo
	Latest *Report // nil if its owner has made none
}

// Tasks describes the run's tasks, on whichever instance they are.
func (in *Instance) Tasks(ctx context.Context) ([]TaskState, error) {
	infos, err := currentTasks(ctx, in.store)
	states := make([]TaskState, len(infos))
	for i, info := range infos {
		states[i].TaskInfo = info
		if report := new(Report); json.Unmarshal(info.Report, report) == nil {
			states[i].Latest = report
		}
	}
	return states, err
}

// Members counts the instances in the run's consumer group.
func (in *Instance) Members(ctx context.Context) (int, error) {
	return in.cluster.GroupMembers(ctx, in.spec.Run)
}

// Reset forgets the state of the job's live run and of its interrupted bounded runs. Results stay.
func (in *Instance) Reset(ctx context.Context) error {
	groups, err := in.cluster.Admin().ListGroups(ctx)
	if err != nil {
		return in.cluster.Classify(fmt.Errorf("listing consumer groups: %w", err))
	}
	runs := []string{in.Job.Name}
	for _, name := range groups.Groups() {
		if suffix, found := strings.CutPrefix(name, in.Job.Name+"."); found && boundedName.MatchString(suffix) {
			runs = append(runs, name)
		}
	}
	for _, run := range runs {
		if err := in.checkStopped(ctx, run); err != nil {
			return err
		}
	}
	for _, run := range runs {
		// Offsets go first: left alone, they would say that Redis had lost the state.
		if err := in.cluster.DeleteGroup(ctx, run); err != nil {
			return err
		}
		if err := forgetRun(ctx, in.servers, run); err != nil {
			return err
		}
	}
	return in.releasePrefixes(ctx)
}

func (in *Instance) checkStopped(ctx context.Context, group string) error {
	members, err := in.cluster.GroupMembers(ctx, group)
	if err == nil && members > 0 {
		err = fmt.Errorf("consumer group %s still has %d running: stop every instance first (a killed one counts for %s more)",
			group, members, in.Job.Kafka.SessionTimeout)
	}
	return err
}

func forgetRun(ctx context.Context, servers *Servers, run string) error {
	if err := redisstore.New(servers.Redis, run).Forget(ctx); err != nil {
		return err
	}
	for _, options := range servers.outputs {
		if forgetter, ok := options.(sink.Forgetter); ok {
			if err := forgetter.Forget(ctx, servers.forSinks(), run); err != nil {
				return err
			}
		}
	}
	// Dead letters have positions there, whatever the outputs are.
	return redissink.ForgetPositions(ctx, servers.Redis, run)
}
