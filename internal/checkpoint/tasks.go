package checkpoint

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"tidemark/internal/redisconn"
	"tidemark/internal/value"
)

// TaskInfo is what the store knows of a task, short of its state.
type TaskInfo struct {
	Task           string
	Owner          string     // the last one to claim it, who may have gone
	CheckpointAt   value.Time // by Redis's clock; 0 if it has no checkpoint
	CheckpointSize int64
	JournalLength  int64
	Report         []byte // empty if it has made none
}

// Tasks lists the tasks that were ever claimed or reported on, shorter names first, so that numbers sort.
func (r *Redis) Tasks(ctx context.Context) ([]TaskInfo, error) {
	reports, err := r.conn.Client.HGetAll(ctx, r.tasksKey()).Result()
	if err != nil {
		return nil, redisconn.Classify(err)
	}
	byLength := func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
	var tasks []TaskInfo
	for _, task := range slices.SortedFunc(maps.Keys(reports), byLength) {
		fields := r.conn.Client.HGetAll(ctx, r.keysOf(task).head())
		if err := fields.Err(); err != nil {
			return nil, redisconn.Classify(err)
		}
		var h head
		if err := fields.Scan(&h); err != nil {
			return nil, damaged("the checkpoint of task "+task, err.Error())
		}
		info := TaskInfo{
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

var putReport = redisconn.NewScript(`return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])`,
	redisconn.EvenWhenFull, redisconn.Expendable)

// Report replaces a task's small note for Tasks. It is not fenced, and works while Redis is full.
func (r *Redis) Report(ctx context.Context, task string, report []byte) error {
	return r.conn.Eval(ctx, putReport, []string{r.tasksKey()}, task, string(report)).Err()
}

var swapProgress = redisconn.NewScript(`
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return redis.call('HGETALL', KEYS[1])`, redisconn.EvenWhenFull, redisconn.Expendable)

// Pace stores a task's progress, and gives the lowest that the other tasks have stored, or value.Never.
func (r *Redis) Pace(ctx context.Context, task string, progress value.Time) (slowest value.Time, err error) {
	pairs, err := r.conn.Eval(ctx, swapProgress, []string{r.progressKey()}, task, strconv.FormatInt(int64(progress), 10)).StringSlice()
	if err != nil {
		return 0, err
	}
	slowest = value.Never
	for i := 0; i < len(pairs); i += 2 {
		ticks, err := strconv.ParseInt(pairs[i+1], 10, 64)
		if err != nil {
			return 0, damaged("the progress of task "+pairs[i], "it is not a number")
		}
		if pairs[i] != task {
			slowest = min(slowest, value.Time(ticks))
		}
	}
	return slowest, nil
}
