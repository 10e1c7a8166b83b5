package redis

import (
	"context"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
)

// negligible is a size of state that is never what fills Redis.
const negligible = 1 << 20

// checkShare refuses a state that grows until the run's segments would take over half of Redis's memory. Past that
// there is no room for the next checkpoint beside this one, let alone for results.
func (l *lease) checkShare(ctx context.Context, next checkpoint.Manifest) error {
	r, size := l.store, int64(next.StoredSize())
	if r.memory == nil || size <= l.stored {
		return nil
	}
	tasks, err := r.conn.Client.HLen(ctx, r.tasksKey()).Result()
	if err != nil || size*tasks < negligible {
		return redisconn.Classify(err)
	}
	all, smallest := r.memory(ctx)
	if all == 0 {
		return nil
	}
	// On Cluster a task's segments are on one node.
	total, memory := size, smallest
	// If the sum is too large, some task has more than its part. Only such a task need add up the others.
	if size <= smallest/2 && size*tasks > all/2 {
		heads, err := r.heads(ctx)
		if err != nil {
			return err
		}
		for task, h := range heads {
			if task != l.task {
				total += h.Size
			}
		}
		memory = all
	}
	if total <= max(memory/2, negligible) {
		return nil
	}
	return retry.Permanent(checkpoint.TooLargeError{Size: total, Memory: memory, Operator: next.LargestOperator()})
}
