// Package redis is the checkpoint.Store in Redis. It also holds what a run's tasks share: their reports, their
// progress and the copies of reference data.
package redis

import (
	"context"
	"errors"
	"strconv"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn"
)

// Store is the checkpoint.Store of one run. Its keys all start with tidemark:RUN:, followed by
//
//	charter                   the run's metadata, sealed
//	id                        random text
//	rebuilder                 hash that expires: the instance that rebuilds for a new revision, and its progress
//	tasks                     hash: task to its latest report
//	progress                  hash: task to its progress
//	keykinds                  hash: receiver to the kinds of key that it has had
//	keys                      hash: the digest of a partition_key's value to the partition that it was seen on
//	{RUN/TASK}:head           hash: the owner, the journal's last sequence number and the state's manifest
//	{RUN/TASK}:journal        list: the sealed entries after the state
//	{RUN/TASK}:chunks         set: the keys of all chunks, in use or not
//	{RUN/TASK}:chunk:NAME:N   a piece of a segment
//	{RUN/TASK}:marks          hash: hour to the segments in object storage that were listed then
//	{RUN}:blobs               sorted set: digests by when they were last in use
//	{RUN}:blob:DIGEST         hash: a manifest and chunks
//
// Every key can be found from tasks and blobs, so nothing scans a database that may hold millions of results.
type Store struct {
	conn   *redisconn.Conn
	run    string
	prefix string

	objects *Objects                                    // nil if segments go to Redis
	memory  func(context.Context) (all, smallest int64) // nil if they may take all of it
}

// New gives the store of the named run.
func New(conn *redisconn.Conn, run string) *Store {
	return &Store{conn: conn, run: run, prefix: redisconn.Namespace + run + ":"}
}

// ForJob is New for a job's own tasks. Their segments go to objects or, if that is nil, to at most half of Redis's memory.
func ForJob(conn *redisconn.Conn, run string, objects *Objects) *Store {
	r := New(conn, run)
	r.objects, r.memory = objects, conn.Memory
	return r
}

func (r *Store) runMetadataKey() string { return r.prefix + "charter" }
func (r *Store) tasksKey() string       { return r.prefix + "tasks" }
func (r *Store) progressKey() string    { return r.prefix + "progress" }

// taskKeys is the start that all of a task's keys share.
type taskKeys string

func (r *Store) keysOf(task string) taskKeys {
	return taskKeys(r.prefix + "{" + r.run + "/" + task + "}:")
}

// HeadKey names the hash whose fields owner and last let a sink's script check that a task's journal stands.
func HeadKey(run, task string) string { return New(nil, run).keysOf(task).head() }

func (k taskKeys) head() string        { return string(k) + "head" }
func (k taskKeys) journal() string     { return string(k) + "journal" }
func (k taskKeys) chunks() string      { return string(k) + "chunks" }
func (k taskKeys) marks() string       { return string(k) + "marks" }
func (k taskKeys) chunkPrefix() string { return string(k) + "chunk:" }

func (k taskKeys) chunk(segment string, i int) string {
	return k.chunkPrefix() + segment + ":" + strconv.Itoa(i)
}

// swap sets a key that holds the first argument, or that is absent if that is empty, and gives what it then holds.
var swap = redisconn.NewScript(`
if (redis.call('GET', KEYS[1]) or '') == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2]) end
return redis.call('GET', KEYS[1]) or ''`, redisconn.EvenWhenFull)

// SwapRunMetadata implements checkpoint.Store.
func (r *Store) SwapRunMetadata(ctx context.Context, expected checkpoint.Versioned, proposed []byte) (checkpoint.Versioned, error) {
	before := ""
	if expected.Bytes != nil {
		before = checkpoint.SealAs(byte(expected.Format), 0, expected.Bytes)
	}
	sealed, err := r.conn.Eval(ctx, swap, []string{r.runMetadataKey()}, before, checkpoint.Seal(0, proposed)).Text()
	if err != nil || sealed == "" {
		return checkpoint.Versioned{}, err
	}
	return r.unsealRunMetadata(sealed)
}

// RunMetadata implements checkpoint.Store.
func (r *Store) RunMetadata(ctx context.Context) (checkpoint.Versioned, error) {
	sealed, err := r.conn.Client.Get(ctx, r.runMetadataKey()).Result()
	if errors.Is(err, redis.Nil) {
		return checkpoint.Versioned{}, nil
	} else if err != nil {
		return checkpoint.Versioned{}, redisconn.Classify(err)
	}
	return r.unsealRunMetadata(sealed)
}

func (r *Store) unsealRunMetadata(sealed string) (checkpoint.Versioned, error) {
	if sealed == loading {
		return checkpoint.Versioned{}, errLoading
	}
	return checkpoint.Unseal("the stored description of "+r.run, 0, sealed)
}

// Forget removes all that Redis holds for the run, and so fences every owner. The run metadata goes last, so that what
// an interrupted call leaves is never taken for the state of a new run. A later Sweep deletes its objects.
func (r *Store) Forget(ctx context.Context) error {
	if err := r.forgetTasks(ctx); err != nil {
		return err
	}
	return redisconn.Classify(r.conn.Client.Unlink(ctx, r.runMetadataKey()).Err())
}

// forgetTasks removes all but the run metadata.
func (r *Store) forgetTasks(ctx context.Context) error {
	client := r.conn.Client
	tasks, err := client.HKeys(ctx, r.tasksKey()).Result()
	if err != nil {
		return redisconn.Classify(err)
	}
	for _, task := range tasks {
		if err := r.forgetTask(ctx, task); err != nil {
			return err
		}
	}
	if err := r.dropBlobs(ctx, "+inf"); err != nil {
		return err
	}
	for _, key := range []string{r.placedKey(), r.keyKindsKey(), r.idKey(), r.progressKey(), r.tasksKey()} {
		if err := client.Unlink(ctx, key).Err(); err != nil {
			return redisconn.Classify(err)
		}
	}
	return nil
}

func (r *Store) forgetTask(ctx context.Context, task string) error {
	client, keys := r.conn.Client, r.keysOf(task)
	chunks, err := client.SMembers(ctx, keys.chunks()).Result()
	if err != nil {
		return redisconn.Classify(err)
	}
	// A head that cannot be read must not stand in the way of a reset.
	if h, _ := r.head(ctx, task); h.History != "" {
		if err := r.conn.Eval(ctx, noteForgotten, []string{r.forgottenKey()}, r.directoryOf(task, h)).Err(); err != nil {
			return err
		}
	}
	return redisconn.Classify(client.Unlink(ctx, append(chunks, keys.head(), keys.journal(), keys.chunks(), keys.marks())...).Err())
}

func decimal(n uint64) string { return strconv.FormatUint(n, 10) }
