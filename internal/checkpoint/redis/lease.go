package redis

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn"
	"tidemark/internal/stream/state"
)

// fenced is the fence: it opens each script of a lease, whose first key is the head and first argument the owner.
// Redis runs a script atomically, so no claim can come between this check and the write. See checkpoint.Lease.
const fenced = `
local head = KEYS[1]
local function refuse() return redis.error_reply('FENCED by another owner or a rollback') end
if redis.call('HGET', head, 'owner') ~= ARGV[1] then return refuse() end
local function number(field) return tonumber(redis.call('HGET', head, field) or '0') end
`

// appendEntry refuses a gap, which means that a failover lost the entry before. A call that is repeated after a lost
// reply succeeds: the head keeps the last entry's checksum, even once a checkpoint has trimmed the entry away.
var appendEntry = redisconn.NewScript(fenced + `
local journal, seq, seal, entry = KEYS[2], ARGV[2], ARGV[3], ARGV[4]
local last = number('last')
if last == tonumber(seq) and redis.call('HGET', head, 'last_seal') == seal then return 1 end
if last + 1 ~= tonumber(seq) then return refuse() end
redis.call('RPUSH', journal, entry)
redis.call('HSET', head, 'last', seq, 'last_seal', seal)
return 1`)

const stageSource = fenced + `
local chunks, chunk = KEYS[2], KEYS[3]
redis.call('SADD', chunks, chunk)
redis.call('SET', chunk, ARGV[2])
return 1`

// Staging does not wait for replicas: switchManifest checks that the chunks are there, and its wait covers them.
var (
	stageIfRoom = redisconn.NewScript(stageSource, redisconn.Expendable)
	stageAlways = redisconn.NewScript(stageSource, redisconn.Expendable, redisconn.EvenWhenFull)
)

var switchManifest = redisconn.NewScript(fenced+`
local journal, seq, save, manifest, size = KEYS[2], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local covered = number('covered')
if tonumber(seq) < covered or tonumber(seq) > number('last') then return refuse() end
for i = 3, #KEYS do
  if redis.call('EXISTS', KEYS[i]) == 0 then return redis.error_reply('ERR Redis lost a chunk of the new checkpoint') end
end
local now = redis.call('TIME')
redis.call('HSET', head, 'covered', seq, 'save', save, 'manifest', manifest, 'size', size,
  'saved_at', now[1] .. string.format('%03d', math.floor(tonumber(now[2]) / 1000)))
redis.call('LTRIM', journal, tonumber(seq) - covered, -1)
return 1`, redisconn.EvenWhenFull)

// sweepChunks reads the manifest itself, since a failover may have brought back the one before.
var sweepChunks = redisconn.NewScript(fenced+`
local chunks, inUse = KEYS[2], {}
for name in string.gmatch(redis.call('HGET', head, 'save') or '', '[^ ]+') do inUse[name] = true end
for i = 3, #KEYS do
  if not inUse[string.match(KEYS[i], ':([^:]+):[0-9]+$')] then
    redis.call('UNLINK', KEYS[i])
    redis.call('SREM', chunks, KEYS[i])
  end
end
return 1`, redisconn.Expendable, redisconn.EvenWhenFull)

type lease struct {
	store     *Store
	task      string
	keys      taskKeys
	owner     string
	name      string              // for messages
	directory string              // in object storage
	held      atomic.Int64        // roughly the bytes of state and journal in Redis
	stored    int64               // the bytes of state alone
	listed    checkpoint.Manifest // as last loaded or saved
}

// call prepares a fenced script.
func (l *lease) call(script *redisconn.Script, keys []string, args ...string) *redisconn.Call {
	return &redisconn.Call{
		Script: script,
		Keys:   append([]string{l.keys.head()}, keys...),
		Args:   append([]string{l.owner}, args...),
	}
}

func (l *lease) run(ctx context.Context, calls ...*redisconn.Call) error {
	err := l.store.conn.Run(ctx, calls...)
	if redis.HasErrorPrefix(err, "FENCED") {
		return checkpoint.ErrFenced
	}
	return err
}

func (l *lease) Append(ctx context.Context, seq uint64, entry []byte) error {
	sealed := checkpoint.Seal(seq, entry)
	if err := l.run(ctx, l.call(appendEntry, []string{l.keys.journal()}, decimal(seq), sealed[:checkpoint.SealSize], sealed)); err != nil {
		return err
	}
	l.held.Add(int64(len(sealed)))
	return nil
}

func (l *lease) Save(ctx context.Context, seq uint64, segments []state.Segment) error {
	next, fresh := l.list(segments)
	write := l.upload
	if l.store.objects == nil {
		write = l.writeChunks
	}
	if err := write(ctx, next, segments, fresh); err != nil {
		return err
	}
	var names []string
	keys, inRedis := []string{l.keys.journal()}, 0
	for _, entry := range next {
		if entry.Object == "" {
			names, inRedis = append(names, entry.Name), inRedis+entry.Stored.Size
			for i := range chunkCount(entry.Stored) {
				keys = append(keys, l.keys.chunk(entry.Name, i))
			}
		}
	}
	if err := l.run(ctx, l.call(switchManifest, keys, decimal(seq), strings.Join(names, " "), next.Seal(seq), strconv.Itoa(next.StoredSize()))); err != nil {
		return err
	}
	l.listed, l.stored = next, int64(inRedis)
	l.held.Store(l.stored)
	return l.sweep(ctx)
}

// list gives the manifest of a state, and the positions of the segments that are not yet stored where they now go.
func (l *lease) list(segments []state.Segment) (next checkpoint.Manifest, fresh []int) {
	present := map[checkpoint.Contents]checkpoint.ListedSegment{}
	for _, entry := range l.listed {
		// Format 1 gave its one segment a name that does not follow from the bytes.
		if entry.URL == l.store.objects.url() && entry.Name == entry.Stored.Name() {
			present[entry.Contents] = entry
		}
	}
	// If this save fails, Redis may have lost a chunk, or may hold a manifest that drops these. So the next writes them all.
	l.listed = nil
	for n, segment := range segments {
		entry := checkpoint.List(segment)
		if earlier, found := present[entry.Contents]; found {
			earlier.Segment = entry.Segment
			entry = earlier
		} else {
			fresh = append(fresh, n)
		}
		next = append(next, entry)
	}
	return next, fresh
}

// writeChunks writes the segments at the fresh positions to Redis, and names them in next.
func (l *lease) writeChunks(ctx context.Context, next checkpoint.Manifest, segments []state.Segment, fresh []int) error {
	chunksOf := func(n int) (calls []*redisconn.Call, err error) {
		data, err := segments[n].Read()
		if err != nil {
			return nil, err
		}
		data = next[n].Compress(data)
		for i := range chunkCount(next[n].Stored) {
			calls = append(calls, l.call(stageAlways, []string{l.keys.chunks(), l.keys.chunk(next[n].Name, i)}, chunkOf(data, i)))
		}
		return calls, nil
	}
	// All must be compressed before any is written, to learn the size. Spilled ones that memory has no room for are read twice.
	var calls []*redisconn.Call
	var again []int
	held := 0
	for _, n := range fresh {
		chunks, err := chunksOf(n)
		if err != nil {
			return err
		}
		if segments[n].Source != nil && held > heldBytes {
			again = append(again, n)
		} else {
			calls, held = append(calls, chunks...), held+next[n].Stored.Size
		}
	}
	if err := l.checkShare(ctx, next); err != nil {
		return err
	}
	if err := l.sweep(ctx); err != nil {
		return err
	}
	err := l.stage(ctx, calls, next.StoredSize())
	for i := 0; err == nil && i < len(again); i++ {
		if calls, err = chunksOf(again[i]); err == nil {
			err = l.stage(ctx, calls, 0)
		}
	}
	return err
}

// stage writes the new chunks of a state of that size. Only finishing frees the old state and the journal, so maxmemory
// can refuse a save only at its first chunk, and only if it would leave Redis fuller than before.
func (l *lease) stage(ctx context.Context, calls []*redisconn.Call, size int) error {
	if len(calls) > 0 && int64(size) > l.held.Load() {
		calls[0].Script = stageIfRoom
		if err := l.run(ctx, calls[0]); err != nil {
			return err
		}
		calls = calls[1:]
	}
	for group := range slices.Chunk(calls, chunksInFlight) {
		if err := l.run(ctx, group...); err != nil {
			return err
		}
	}
	return nil
}

// sweep deletes the chunks that the manifest does not name.
func (l *lease) sweep(ctx context.Context) error {
	chunks, err := l.store.conn.Client.SMembers(ctx, l.keys.chunks()).Result()
	if err != nil || len(chunks) == 0 {
		return redisconn.Classify(err)
	}
	return l.run(ctx, l.call(sweepChunks, append([]string{l.keys.chunks()}, chunks...)))
}
