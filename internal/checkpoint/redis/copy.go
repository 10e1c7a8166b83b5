package redis

import (
	"context"
	"errors"
	"fmt"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
)

// Peek reads what a task has stored, and leaves its owner at work. A checkpoint that is saved meanwhile takes away
// chunks and journal entries, which fails their checksums; Peek then starts again.
func (r *Store) Peek(ctx context.Context, task string) (checkpoint.Stored, error) {
	const tries = 100
	h, err := r.head(ctx, task)
	for n := 0; err == nil && n < tries; n++ {
		h.Entries = h.Last - h.Covered
		stored, failed := r.leaseOf(task, "").load(ctx, h)
		if !retry.IsPermanent(failed) {
			return stored, failed
		}
		before := h
		if h, err = r.head(ctx, task); err == nil && h.Manifest == before.Manifest {
			return stored, failed
		}
	}
	if err == nil {
		err = fmt.Errorf("task %s saves checkpoints faster than they can be read; stop the job, or raise its checkpoint_interval", task)
	}
	return checkpoint.Stored{}, err
}

// Blobs lists the digests of the run's blobs, whole or not.
func (r *Store) Blobs(ctx context.Context) ([]string, error) {
	digests, err := r.conn.Client.ZRange(ctx, r.blobIndexKey(), 0, -1).Result()
	return digests, redisconn.Classify(err)
}

// loading stands in place of the run's metadata while a savepoint is loaded, so that no task starts on a part of one.
const loading = "loading a savepoint"

var errLoading = retry.Permanent(errors.New("a savepoint is being loaded, or its loading was interrupted; run `processor savepoint load --replace` again, or " + checkpoint.StartAfresh))

// HasState reports whether the run has begun in this Redis.
func (r *Store) HasState(ctx context.Context) (bool, error) {
	found, err := r.conn.Client.Exists(ctx, r.runMetadataKey()).Result()
	return found > 0, redisconn.Classify(err)
}

// BeginLoad forgets the run, and keeps it from starting until EndLoad.
func (r *Store) BeginLoad(ctx context.Context) error {
	if err := r.conn.Eval(ctx, overwrite, []string{r.runMetadataKey()}, loading).Err(); err != nil {
		return err
	}
	return r.forgetTasks(ctx)
}

var (
	overwrite = redisconn.NewScript(`redis.call('SET', KEYS[1], ARGV[1]) return 1`, redisconn.EvenWhenFull)
	startAt   = redisconn.NewScript(fenced + `return redis.call('HSET', head, 'last', ARGV[2], 'covered', ARGV[2])`)
)

// Load stores what Peek gave.
func (r *Store) Load(ctx context.Context, task string, stored checkpoint.Stored) error {
	claimed, _, err := r.Claim(ctx, task, "savepoint")
	if err != nil {
		return err
	}
	l, covered := claimed.(*lease), stored.Head-uint64(len(stored.Journal))
	if err := l.run(ctx, l.call(startAt, nil, decimal(covered))); err != nil {
		return err
	}
	if err := l.Save(ctx, covered, stored.State); err != nil {
		return err
	}
	for i, entry := range stored.Journal {
		if err := l.Append(ctx, covered+uint64(i)+1, entry); err != nil {
			return err
		}
	}
	return nil
}

// EndLoad stores the run's metadata, or none if that is nil. It fails if Redis has lost any task's Head since Load.
func (r *Store) EndLoad(ctx context.Context, metadata []byte, heads map[string]uint64) error {
	lost := errors.New("the job's keys were lost or changed in Redis while the savepoint was loaded")
	for task, last := range heads {
		if h, err := r.head(ctx, task); err != nil {
			return err
		} else if h.Last != last || h.Manifest == "" {
			return lost
		}
	}
	if metadata == nil {
		return r.Forget(ctx)
	}
	sealed := checkpoint.Seal(0, metadata)
	stands, err := r.conn.Eval(ctx, swap, []string{r.runMetadataKey()}, loading, sealed).Text()
	if err == nil && stands != sealed {
		return lost
	}
	return err
}
