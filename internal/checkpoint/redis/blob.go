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
	"tidemark/internal/value"
)

// blobScript opens the scripts whose keys are the index and a blob, and whose first argument is the digest.
const blobScript = `
local index, blob, digest = KEYS[1], KEYS[2], ARGV[1]
local function touch() redis.call('ZADD', index, redis.call('TIME')[1], digest) end
`

var (
	putBlobChunk = redisconn.NewScript(blobScript+`
touch()
return redis.call('HSET', blob, ARGV[2], ARGV[3])`, redisconn.Expendable)

	finishBlob = redisconn.NewScript(blobScript + `
if redis.call('HLEN', blob) < tonumber(ARGV[2]) then return redis.error_reply('ERR Redis lost a chunk of the reference data') end
touch()
return redis.call('HSET', blob, 'manifest', ARGV[3])`)

	keepBlob = redisconn.NewScript(blobScript+`
if redis.call('HEXISTS', blob, 'manifest') == 0 then return 0 end
touch()
return 1`, redisconn.EvenWhenFull)

	// dropBlob looks again, as the blob may have been kept since it was listed.
	dropBlob = redisconn.NewScript(blobScript+`
local used = redis.call('ZSCORE', index, digest)
if used and ARGV[2] ~= '+inf' and tonumber(used) > tonumber(ARGV[2]) then return 0 end
redis.call('UNLINK', blob)
return redis.call('ZREM', index, digest)`, redisconn.EvenWhenFull, redisconn.Expendable)
)

func (r *Store) blobIndexKey() string         { return r.prefix + "{" + r.run + "}:blobs" }
func (r *Store) blobKey(digest string) string { return r.prefix + "{" + r.run + "}:blob:" + digest }

func (r *Store) blobCall(script *redisconn.Script, digest string, args ...string) *redisconn.Call {
	return &redisconn.Call{
		Script: script, Keys: []string{r.blobIndexKey(), r.blobKey(digest)}, Args: append([]string{digest}, args...),
	}
}

func blobName(digest string) string { return "the snapshot " + digest + " of reference data" }

// PutBlob stores data under its digest, unless it is there already, and marks it as in use.
// A blob has no TTL, since volatile-* eviction could then take it.
func (r *Store) PutBlob(ctx context.Context, digest string, data []byte) error {
	if err := r.KeepBlob(ctx, digest); !errors.Is(err, checkpoint.ErrNoBlob) {
		return err
	}
	m, description := checkpoint.ContentsOf(data), value.Encoder{}
	m.Save(&description)
	calls := make([]*redisconn.Call, chunkCount(m))
	for i := range calls {
		calls[i] = r.blobCall(putBlobChunk, digest, strconv.Itoa(i), chunkOf(data, i))
	}
	for group := range slices.Chunk(calls, chunksInFlight) {
		if err := r.conn.Run(ctx, group...); err != nil {
			return err
		}
	}
	return r.conn.Run(ctx, r.blobCall(finishBlob, digest, strconv.Itoa(chunkCount(m)), checkpoint.Seal(0, description.Bytes)))
}

// Blob reads a blob. If it is not there, the error is permanent and wraps ErrNoBlob.
func (r *Store) Blob(ctx context.Context, digest string) ([]byte, error) {
	sealed, err := r.conn.Client.HGet(ctx, r.blobKey(digest), "manifest").Result()
	if errors.Is(err, redis.Nil) {
		return nil, missingBlob(digest)
	} else if err != nil {
		return nil, redisconn.Classify(err)
	}
	description, err := checkpoint.Unseal(blobName(digest), 0, sealed)
	if err != nil {
		return nil, err
	}
	all := []checkpoint.Contents{checkpoint.LoadContents(&value.Decoder{Bytes: description.Bytes})}
	data, err := r.readChunks(ctx, blobName(digest), all, func(pipe redis.Pipeliner, _, i int) *redis.StringCmd {
		return pipe.HGet(ctx, r.blobKey(digest), strconv.Itoa(i))
	})
	if err != nil {
		return nil, err
	}
	return data[0], nil
}

// KeepBlob marks a blob as in use now. If it is not there, it fails as Blob does.
func (r *Store) KeepBlob(ctx context.Context, digest string) error {
	call := r.blobCall(keepBlob, digest)
	if err := r.conn.Run(ctx, call); err != nil {
		return err
	}
	if call.Reply.Val() == int64(0) {
		return missingBlob(digest)
	}
	return nil
}

func missingBlob(digest string) error {
	return retry.Permanent(fmt.Errorf("replay needs %s, but %w; %s", blobName(digest), checkpoint.ErrNoBlob, checkpoint.StartAfresh))
}

// DropBlobsUnusedSince deletes the blobs that were last put or kept at least age ago, by Redis's clock.
func (r *Store) DropBlobsUnusedSince(ctx context.Context, age time.Duration) error {
	now, err := r.conn.Now(ctx)
	if err != nil {
		return err
	}
	return r.dropBlobs(ctx, strconv.FormatInt(now.Go().Add(-age).Unix(), 10))
}

// dropBlobs deletes the blobs last used up to a Unix time, or +inf.
func (r *Store) dropBlobs(ctx context.Context, until string) error {
	// Redis 6.0 has no ZRANGE BYSCORE, and the documented ACL no ZRANGEBYSCORE. The index is short.
	blobs, err := r.conn.Client.ZRangeWithScores(ctx, r.blobIndexKey(), 0, -1).Result()
	if err != nil {
		return redisconn.Classify(err)
	}
	last, err := strconv.ParseFloat(until, 64)
	if err != nil {
		return err
	}
	var calls []*redisconn.Call
	for _, blob := range blobs {
		if blob.Score <= last {
			calls = append(calls, r.blobCall(dropBlob, fmt.Sprint(blob.Member), until))
		}
	}
	return r.conn.Run(ctx, calls...)
}
