package redis

import (
	"context"
	"crypto/rand"
	"fmt"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"tidemark/internal/checkpoint"
	"tidemark/internal/objectstore"
	"tidemark/internal/retry"
	"tidemark/internal/stream/state"
)

// objectsInFlight is how many requests one task has out to object storage.
const objectsInFlight = 4

// Objects is the object storage that takes a job's segments in place of Redis. A segment is named
//
//	RUN/TASK/HISTORY/SECONDS-OWNER-RANDOM
//
// where SECONDS is Redis's clock as its checkpoint began. No name is written twice, so a stale owner overwrites nothing.
// HISTORY is random, and kept in the task's head. A Redis that has lost the head, or that holds another job of the
// same name, therefore starts a new directory, and neither lists nor deletes anything in the old one.
type Objects struct {
	*objectstore.Store
	options objectstore.Options
}

// OpenObjects reaches no server. Nil options give nil, which keeps segments in Redis.
func OpenObjects(options *objectstore.Options) (*Objects, error) {
	if options == nil {
		return nil, nil
	}
	store, err := objectstore.Open(*options)
	return &Objects{store, *options}, err
}

// At opens another URL. Only a cloud of the same kind can be reached with the job's credentials.
func (o *Objects) At(url string) (*objectstore.Store, error) {
	at, err := objectstore.ParseURL(url)
	if err != nil {
		return nil, retry.Permanent(err)
	}
	if at.Scheme == objectstore.File {
		return objectstore.Open(objectstore.Options{URL: url})
	}
	if o != nil {
		if own, _ := objectstore.ParseURL(o.options.URL); own.Scheme == at.Scheme {
			return objectstore.Open(objectstore.Options{URL: url, Access: o.options.Access})
		}
	}
	return nil, retry.Permanent(fmt.Errorf("the job file has no credentials for %s, since state.checkpoints is not on %s://", url, at.Scheme))
}

// url is what a manifest says of the segments that are written now.
func (o *Objects) url() string {
	if o == nil {
		return ""
	}
	return o.URL("")
}

// get reads a segment where the job file now says, since the user may have copied it there, or else where it was written.
func (o *Objects) get(ctx context.Context, what string, segment *checkpoint.ListedSegment) (data []byte, err error) {
	if o != nil {
		data, err = o.Get(ctx, segment.Object)
	}
	if o == nil || objectstore.IsMissing(err) && o.url() != segment.URL {
		var earlier *objectstore.Store
		if earlier, err = o.At(segment.URL); err == nil {
			data, err = earlier.Get(ctx, segment.Object)
		}
		if retry.IsPermanent(err) && !objectstore.IsMissing(err) {
			return nil, fmt.Errorf("%s is where state.checkpoints was before: %w. Put that setting back, and move the job by `processor savepoint`", what, err)
		}
	}
	where := segment.URL + segment.Object
	if objectstore.IsMissing(err) {
		return nil, lostSegment(what, where+" is missing (every instance must see the same files)")
	} else if err != nil {
		return nil, err
	}
	data, ok := segment.Expand(data)
	if !ok {
		return nil, lostSegment(what, where+" is damaged: its checksum does not match")
	}
	return data, nil
}

func lostSegment(what, cause string) error {
	return retry.Permanent(fmt.Errorf("%s is lost: its segment %s; put that back, or run `processor savepoint load --replace`, or %s",
		what, cause, checkpoint.StartAfresh))
}

// getAll fills in the segments that are in object storage.
func (o *Objects) getAll(ctx context.Context, what string, listed checkpoint.Manifest, segments []state.Segment) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(objectsInFlight)
	for n := range listed {
		if listed[n].Object != "" {
			requests.Go(func() error {
				return insist(ctx, func() (err error) {
					segments[n].Bytes, err = o.get(ctx, what, &listed[n])
					return err
				})
			})
		}
	}
	return requests.Wait()
}

// insist tries a request a few times. Clouds turn a few away, and one failure costs all of a state's other requests.
func insist(ctx context.Context, request func() error) error {
	const tries = 3
	for n := 1; ; n++ {
		if err := request(); err == nil || retry.IsPermanent(err) || n == tries || retry.Sleep(ctx, retry.Backoff(2*n)) != nil {
			return err
		}
	}
}

// upload writes the segments at the fresh positions, and names them in next.
func (l *lease) upload(ctx context.Context, next checkpoint.Manifest, segments []state.Segment, fresh []int) error {
	now, err := l.store.conn.Now(ctx)
	if err != nil {
		return err
	}
	objects := l.store.objects
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(objectsInFlight)
	room := semaphore.NewWeighted(2 * heldBytes)
	for _, n := range fresh {
		requests.Go(func() error {
			size := int64(min(segments[n].Len(), 2*heldBytes))
			if err := room.Acquire(ctx, size); err != nil {
				return err
			}
			defer room.Release(size)
			next[n].URL, next[n].Object = objects.url(), fmt.Sprintf("%s%d-%s-%.12s", l.directory, now.Go().Unix(), l.owner, rand.Text())
			data, err := segments[n].Read()
			if err != nil {
				return err
			}
			data = next[n].CompressInFrames(data)
			return insist(ctx, func() error { return objects.Put(ctx, next[n].Object, data) })
		})
	}
	return requests.Wait()
}

// CheckWriting fails unless this instance can write and delete segments in object storage, if they go there.
func (r *Store) CheckWriting(ctx context.Context) error {
	if r.objects == nil {
		return nil
	}
	probe := r.job() + "/probe-" + rand.Text()
	err := insist(ctx, func() error { return r.objects.Put(ctx, probe, nil) })
	if err == nil {
		err = insist(ctx, func() error { return r.objects.Delete(ctx, probe) })
	}
	if err != nil {
		return fmt.Errorf("state.checkpoints: %w", err)
	}
	return nil
}

// CheckObjects is CheckWriting, and also reads a segment of each task. An instance asks before it joins the group,
// so that one with wrong credentials or a directory of its own takes no task.
func (r *Store) CheckObjects(ctx context.Context) error {
	if err := r.CheckWriting(ctx); err != nil {
		return err
	}
	heads, err := r.heads(ctx)
	for task, h := range heads {
		// A manifest that is damaged is reported by its task. A task's first segment is small.
		l := r.leaseOf(task, "")
		if listed, _, _ := h.manifest(l.stateName()); len(listed) > 0 && listed[0].Object != "" {
			if _, err := r.objects.get(ctx, l.stateName(), &listed[0]); err != nil {
				return err
			}
		}
	}
	return err
}
