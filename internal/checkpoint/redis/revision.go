package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
)

// PeekWatermarks gives a task's latest checkpoint without claiming it. The operators' segments come without their bytes.
func (r *Store) PeekWatermarks(ctx context.Context, task string) (stored checkpoint.Stored, err error) {
	h, err := r.head(ctx, task)
	if err != nil || h.Manifest == "" {
		return stored, err
	}
	l := &lease{store: r, keys: r.keysOf(task), task: task, name: fmt.Sprintf("task %s of %s", task, r.run)}
	all, format, err := h.manifest(l.stateName())
	if err != nil || format != checkpoint.Format {
		return checkpoint.Stored{Format: format}, err
	}
	own := h
	own.Manifest = slices.DeleteFunc(slices.Clone(all), func(s checkpoint.ListedSegment) bool { return s.Operator != 0 }).Seal(h.Covered)
	read, err := l.loadState(ctx, own)
	if retry.IsPermanent(err) {
		if now, _ := r.head(ctx, task); now.Manifest != h.Manifest {
			return r.PeekWatermarks(ctx, task) // its owner has replaced it
		}
	}
	if err != nil {
		return stored, err
	}
	stored.Format, stored.Head = format, h.Last
	for _, listed := range all {
		if listed.Operator == 0 {
			listed.Segment, read.State = read.State[0], read.State[1:]
		}
		stored.State = append(stored.State, listed.Segment)
	}
	return stored, nil
}

// ForgetPlacement removes what the tasks have told each other of their progress and their keys.
func (r *Store) ForgetPlacement(ctx context.Context) error {
	return redisconn.Classify(errors.Join(r.conn.Client.Unlink(ctx, r.progressKey()).Err(), r.conn.Client.Unlink(ctx, r.placedKey()).Err()))
}

// ForgetTask removes a task that an earlier revision has left.
func (r *Store) ForgetTask(ctx context.Context, task string) error {
	if err := r.forgetTask(ctx, task); err != nil {
		return err
	}
	return redisconn.Classify(r.conn.Client.HDel(ctx, r.tasksKey(), task).Err())
}

func (r *Store) rebuilderKey() string { return r.prefix + "rebuilder" }

var volunteer = redisconn.NewScript(`
if (redis.call('HGET', KEYS[1], 'instance') or ARGV[1]) ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'instance', ARGV[1], 'progress', ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
return 1`, redisconn.EvenWhenFull, redisconn.Expendable)

// Volunteer makes an instance the one that rebuilds, for so long, unless another is. It only spares work: two that
// rebuild at once cannot both take over. A ttl of 0 resigns.
func (r *Store) Volunteer(ctx context.Context, instance string, progress []byte, ttl time.Duration) (elected bool, err error) {
	return r.conn.Eval(ctx, volunteer, []string{r.rebuilderKey()}, instance, string(progress), strconv.FormatInt(ttl.Milliseconds(), 10)).Bool()
}

// Rebuilding gives what the instance that rebuilds last told of its progress, or nil if none does.
func (r *Store) Rebuilding(ctx context.Context) ([]byte, error) {
	progress, err := r.conn.Client.HGet(ctx, r.rebuilderKey(), "progress").Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return progress, redisconn.Classify(err)
}
