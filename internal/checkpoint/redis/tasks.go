package redis

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn"
	"tidemark/internal/value"
)

// Tasks lists the tasks that were ever claimed or reported on, shorter names first, so that numbers sort.
func (r *Store) Tasks(ctx context.Context) ([]checkpoint.TaskInfo, error) {
	reports, err := r.conn.Client.HGetAll(ctx, r.tasksKey()).Result()
	if err != nil {
		return nil, redisconn.Classify(err)
	}
	byLength := func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
	var tasks []checkpoint.TaskInfo
	for _, task := range slices.SortedFunc(maps.Keys(reports), byLength) {
		h, err := r.head(ctx, task)
		if err != nil {
			return nil, err
		}
		info := checkpoint.TaskInfo{
			Task: task, Owner: h.Owner, CheckpointSize: h.Size, JournalLength: int64(h.Last - h.Covered),
			Report: []byte(reports[task]),
		}
		if h.SavedAt != 0 {
			info.CheckpointAt = value.UnixMilli(h.SavedAt)
		}
		tasks = append(tasks, info)
	}
	return tasks, nil
}

func (r *Store) head(ctx context.Context, task string) (h head, err error) {
	fields := r.conn.Client.HGetAll(ctx, r.keysOf(task).head())
	if err := fields.Err(); err != nil {
		return h, redisconn.Classify(err)
	}
	if err := fields.Scan(&h); err != nil {
		return h, checkpoint.Damaged("the checkpoint of task "+task, err.Error())
	}
	return h, nil
}

func (r *Store) heads(ctx context.Context) (map[string]head, error) {
	tasks, err := r.conn.Client.HKeys(ctx, r.tasksKey()).Result()
	heads := map[string]head{}
	for _, task := range tasks {
		if heads[task], err = r.head(ctx, task); err != nil {
			return nil, err
		}
	}
	return heads, redisconn.Classify(err)
}

var putReport = redisconn.NewScript(`return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])`,
	redisconn.EvenWhenFull, redisconn.Expendable)

// Report replaces a task's small note for Tasks. It is not fenced, and works while Redis is full.
func (r *Store) Report(ctx context.Context, task string, report []byte) error {
	return r.conn.Eval(ctx, putReport, []string{r.tasksKey()}, task, string(report)).Err()
}

var swapProgress = redisconn.NewScript(`
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return redis.call('HGETALL', KEYS[1])`, redisconn.EvenWhenFull, redisconn.Expendable)

// Pace stores a task's progress, and gives the lowest that the other tasks have stored, or value.Never.
func (r *Store) Pace(ctx context.Context, task string, progress value.Time) (slowest value.Time, err error) {
	pairs, err := r.conn.Eval(ctx, swapProgress, []string{r.progressKey()}, task, strconv.FormatInt(int64(progress), 10)).StringSlice()
	if err != nil {
		return 0, err
	}
	slowest = value.Never
	for i := 0; i < len(pairs); i += 2 {
		ticks, err := strconv.ParseInt(pairs[i+1], 10, 64)
		if err != nil {
			return 0, checkpoint.Damaged("the progress of task "+pairs[i], "it is not a number")
		}
		if pairs[i] != task {
			slowest = min(slowest, value.Time(ticks))
		}
	}
	return slowest, nil
}
