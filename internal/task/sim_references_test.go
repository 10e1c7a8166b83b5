package task

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"tidemark/internal/checkpoint"
	"tidemark/internal/oracle"
	"tidemark/internal/retry"
	"tidemark/internal/value"
)

// fakeReferences is a file that is replaced at each of referenceChanges. As in a real instance, a version that
// has been replaced can be had only from Redis. The length of a digest is the number of its version.
type fakeReferences struct{ *owner }

func (r fakeReferences) Latest(string) []Version {
	version := 0
	for version < len(r.referenceChanges) && time.Now().After(r.referenceChanges[version]) {
		version++
	}
	return []Version{{From: value.Beginning, Digest: strings.Repeat("v", version)}}
}

func (r fakeReferences) Load(ctx context.Context, digest string) ([]value.Value, error) {
	return oracle.ColoursOf(len(digest)), r.call(ctx, false, func(*rand.Rand) error { return r.check(digest) })
}

func (r fakeReferences) Keep(ctx context.Context, digest string) (copied bool, err error) {
	err = r.call(ctx, false, func(*rand.Rand) error {
		err := r.check(digest)
		if copied = err == nil && !r.redis.data.blobs[digest]; copied {
			r.redis.write(func(d *redisData) { d.blobs[digest] = true })
		}
		return err
	})
	return copied, err
}

func (r fakeReferences) check(digest string) error {
	if r.redis.data.blobs[digest] || digest == r.Latest("")[0].Digest {
		return nil
	}
	return retry.Permanent(checkpoint.ErrNoBlob)
}

func (fakeReferences) Size(string) int      { return 0 }
func (fakeReferences) Refuse(string, error) {}
