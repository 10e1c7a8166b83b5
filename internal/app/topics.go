package app

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tidemark/internal/assign"
	"tidemark/internal/plan"
	"tidemark/internal/retry"
	"tidemark/internal/task"
)

// topicsEvery is how often an instance looks for topics that newly match a pattern.
const topicsEvery = 3 * time.Second

// groupTopics lists the topics by which the consumer group places the job's tasks, as they stand.
func (in *Instance) groupTopics(ctx context.Context) ([]string, error) {
	var topics []string
	for i, input := range in.inputs() {
		if i < len(in.Plan.Inputs) && !in.inGroup[i] {
			continue
		}
		own, err := input.List(ctx)
		if err != nil {
			return nil, fmt.Errorf("input %s: %w", task.InputName(in.Plan, i), err)
		}
		for _, topic := range own {
			// A partition can be given to only one task, and each input would need a sender of its own.
			if in.Plan.Shape == plan.Repartitioned && slices.Contains(topics, topic) {
				return nil, retry.Permanent(fmt.Errorf("a repartitioned job cannot read topic %s through two inputs; name one input twice in the query", topic))
			}
		}
		topics = append(topics, own...)
	}
	slices.Sort(topics)
	return slices.Compact(topics), nil
}

// followPatterns brings new topics into the group, which then gives out any new tasks. The tasks find the topics for themselves.
func (in *Instance) followPatterns(ctx context.Context, member *assign.Group) error {
	if !slices.ContainsFunc(in.Plan.Inputs, func(input *plan.Input) bool { return input.Topics != nil && input.Topics.Pattern != nil }) {
		return nil
	}
	for failures := 0; retry.Sleep(ctx, topicsEvery) == nil; {
		switch topics, err := in.groupTopics(ctx); {
		case err == nil:
			failures = 0
			member.Subscribe(topics)
		case retry.IsPermanent(err):
			if failures++; failures > 2 { // a broker that has just started may know of no topic
				return err
			}
		}
	}
	return nil
}
