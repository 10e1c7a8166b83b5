package redis

import (
	"context"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn"
)

// Redis can go back to an older manifest, so a segment in object storage is kept for a day after nothing lists it.
// An object's own age says nothing of that: a segment that never changes is listed for ever. So once an hour Sweep
// stores a mark, which is the names that the task's manifest lists just then:
//
//  1. On Monday at 09:10 segments A and B are written and listed. At 10:30 C replaces B.
//  2. The mark of 10:00 lists A and B. Those of 11:00 and later list A and C.
//  3. On Tuesday at 12:00 the mark of 11:00 is surely a day old. B was written well before it, and neither it nor any
//     later mark lists B. A manifest lists only what is new or what the one before it listed, so B is deleted.
//
// The marks are in Redis, and go back with it: they always describe the past of the manifest that stands.
const (
	markEvery = time.Hour
	keepFor   = 24 * time.Hour
)

// addMark gives all the marks, or nothing if this hour has one already or the task has been forgotten.
var addMark = redisconn.NewScript(`
if redis.call('EXISTS', KEYS[1]) == 0 or redis.call('HSETNX', KEYS[2], ARGV[1], ARGV[2]) == 0 then return {} end
return redis.call('HGETALL', KEYS[2])`, redisconn.EvenWhenFull, redisconn.Expendable)

// Sweep deletes the objects that nothing has listed for a day. Any instance may call it, several times an hour.
func (r *Store) Sweep(ctx context.Context) error {
	if r.objects == nil {
		return nil
	}
	now, err := r.conn.Now(ctx)
	if err != nil {
		return err
	}
	heads, err := r.heads(ctx)
	if err != nil {
		return err
	}
	for task, h := range heads {
		if h.History != "" && h.Manifest != "" {
			if err := r.sweepTask(ctx, task, h, now.Go()); err != nil {
				return err
			}
		}
	}
	return r.sweepForgotten(ctx, now.Go())
}

func (r *Store) sweepTask(ctx context.Context, task string, h head, now time.Time) error {
	listed, _, err := h.manifest(r.leaseOf(task, "").stateName())
	if err != nil {
		return err
	}
	var names []string
	for _, segment := range listed {
		names = append(names, path.Base(segment.Object))
	}
	keys := r.keysOf(task)
	marks, err := r.conn.Eval(ctx, addMark, []string{keys.head(), keys.marks()}, decimal(uint64(now.Truncate(markEvery).Unix())), strings.Join(names, " ")).StringSlice()
	if err != nil {
		return err
	}
	var dayOld time.Time // the hour of the latest mark that is
	for i := 0; i < len(marks); i += 2 {
		if hour := timeIn(marks[i]); now.Sub(hour) >= keepFor+markEvery && hour.After(dayOld) {
			dayOld = hour
		}
	}
	if dayOld.IsZero() {
		return nil
	}
	var outdated []string
	kept := map[string]bool{}
	for i := 0; i < len(marks); i += 2 {
		if timeIn(marks[i]).Before(dayOld) {
			outdated = append(outdated, marks[i])
			continue
		}
		for name := range strings.FieldsSeq(marks[i+1]) {
			kept[name] = true
		}
	}
	// A checkpoint that began just before the mark may have been listed only after it.
	err = r.deleteObjects(ctx, r.directoryOf(task, h), func(name string) bool { return !kept[name] && timeIn(name).Before(dayOld.Add(-markEvery)) })
	if err != nil || len(outdated) == 0 {
		return err
	}
	return redisconn.Classify(r.conn.Client.HDel(ctx, keys.marks(), outdated...).Err())
}

// timeIn reads the Unix time that a name starts with. A name without one counts as being in the far future.
func timeIn(name string) time.Time {
	digits, _, _ := strings.Cut(name, "-")
	seconds, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		seconds = 1 << 40
	}
	return time.Unix(seconds, 0)
}

func (r *Store) deleteObjects(ctx context.Context, directory string, unused func(name string) bool) error {
	objects, err := r.objects.List(ctx, directory)
	if err != nil {
		return err
	}
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(objectsInFlight)
	for _, object := range objects {
		if ctx.Err() == nil && unused(path.Base(object.Name)) {
			requests.Go(func() error { return r.objects.Delete(ctx, object.Name) })
		}
	}
	return requests.Wait()
}

func (r *Store) job() string {
	job, _, _ := strings.Cut(r.run, ".")
	return job
}

// forgottenKey outlasts a run, and so is the job's.
func (r *Store) forgottenKey() string { return redisconn.Namespace + r.job() + ":forgotten" }

var noteForgotten = redisconn.NewScript(`return redis.call('HSET', KEYS[1], ARGV[1], redis.call('TIME')[1])`, redisconn.EvenWhenFull)

// sweepForgotten empties the directories of tasks that were forgotten a day ago.
func (r *Store) sweepForgotten(ctx context.Context, now time.Time) error {
	forgotten, err := r.conn.Client.HGetAll(ctx, r.forgottenKey()).Result()
	if err != nil {
		return redisconn.Classify(err)
	}
	for directory, at := range forgotten {
		parts := strings.Split(directory, "/")
		if now.Sub(timeIn(at)) < keepFor || len(parts) != 4 {
			continue
		}
		// On Cluster a failover may have brought the head back, and left this note.
		owner := New(r.conn, parts[0])
		h, err := owner.head(ctx, parts[1])
		if err == nil && owner.directoryOf(parts[1], h) != directory {
			err = r.deleteObjects(ctx, directory, func(string) bool { return true })
		}
		if err == nil {
			err = redisconn.Classify(r.conn.Client.HDel(ctx, r.forgottenKey(), directory).Err())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Store) directoryOf(task string, h head) string {
	return r.run + "/" + task + "/" + h.History + "/"
}

func (h head) manifest(what string) (checkpoint.Manifest, int, error) {
	return checkpoint.UnsealManifest(what, h.Covered, h.Manifest, h.Save)
}
