package redis

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/checkpoint"
	"tidemark/internal/redisconn"
	"tidemark/internal/retry"
	"tidemark/internal/stream/state"
)

// journalPage is how many entries one command reads.
const journalPage = 1000

var registerTask = redisconn.NewScript(`return redis.call('HSETNX', KEYS[1], ARGV[1], '')`, redisconn.EvenWhenFull)

// claim gives the head's fields and the journal's length, or nothing if the head is lost.
var claim = redisconn.NewScript(`
local head, journal, chunks = KEYS[1], KEYS[2], KEYS[3]
if redis.call('EXISTS', head) == 0 and redis.call('EXISTS', journal, chunks) > 0 then return {} end
redis.call('HSET', head, 'owner', ARGV[1])
if ARGV[2] ~= '' then redis.call('HSETNX', head, 'history', ARGV[2]) end
local fields = redis.call('HGETALL', head)
table.insert(fields, 'entries')
table.insert(fields, tostring(redis.call('LLEN', journal)))
return fields`, redisconn.EvenWhenFull)

// head is a task's head hash.
type head struct {
	Owner    string `redis:"owner"`
	Last     uint64 `redis:"last"`    // the last entry appended
	Covered  uint64 `redis:"covered"` // the last entry that the state covers
	Save     string `redis:"save"`    // the names of the state's segments in Redis, with spaces between
	Manifest string `redis:"manifest"`
	Size     int64  `redis:"size"`
	SavedAt  int64  `redis:"saved_at"` // Unix milliseconds
	History  string `redis:"history"`  // the last part of the task's directory in object storage
	Entries  uint64 `redis:"entries"`  // not stored: added by claim
}

// Claim implements checkpoint.Store. It also deletes the chunks of any save that an earlier owner left unfinished.
func (r *Store) Claim(ctx context.Context, task, owner string) (checkpoint.Lease, checkpoint.Stored, error) {
	if err := r.conn.Eval(ctx, registerTask, []string{r.tasksKey()}, task).Err(); err != nil {
		return nil, checkpoint.Stored{}, err
	}
	l := r.leaseOf(task, owner)
	h, err := l.claim(ctx)
	if err != nil {
		return nil, checkpoint.Stored{}, err
	}
	l.directory = r.directoryOf(task, h)
	stored, err := l.load(ctx, h)
	if err = l.unlessFenced(ctx, err); err == nil {
		err = l.sweep(ctx)
	}
	if err != nil {
		return nil, checkpoint.Stored{}, err
	}
	return l, stored, nil
}

func (r *Store) leaseOf(task, owner string) *lease {
	return &lease{store: r, task: task, keys: r.keysOf(task), owner: owner, name: fmt.Sprintf("task %s of %s", task, r.run)}
}

func (l *lease) claim(ctx context.Context) (head, error) {
	var h head
	if l.store.objects != nil {
		h.History = rand.Text()
	}
	pairs, err := l.store.conn.Eval(ctx, claim, []string{l.keys.head(), l.keys.journal(), l.keys.chunks()}, l.owner, h.History).StringSlice()
	if err != nil {
		return h, err
	}
	if len(pairs) == 0 {
		return h, checkpoint.Damaged(l.stateName(), "its manifest is missing")
	}
	fields := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		fields[pairs[i]] = pairs[i+1]
	}
	if err := redis.NewMapStringStringResult(fields, nil).Scan(&h); err != nil {
		return h, checkpoint.Damaged(l.stateName(), err.Error())
	}
	return h, nil
}

func (l *lease) stateName() string { return "the checkpoint of " + l.name }

// unlessFenced looks again at what seems to be damage, since it may be the work of a later owner.
func (l *lease) unlessFenced(ctx context.Context, err error) error {
	if retry.IsPermanent(err) {
		return cmp.Or(l.confirmOwner(ctx), err)
	}
	return err
}

func (l *lease) confirmOwner(ctx context.Context) error {
	owner, err := l.store.conn.Client.HGet(ctx, l.keys.head(), "owner").Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return redisconn.Classify(err)
	}
	if owner != l.owner {
		return checkpoint.ErrFenced
	}
	return nil
}

func (l *lease) load(ctx context.Context, h head) (stored checkpoint.Stored, err error) {
	if h.Save != "" || h.Manifest != "" || h.Covered != 0 {
		if stored, err = l.loadState(ctx, h); err != nil {
			return stored, err
		}
	}
	stored.Head = h.Last
	stored.Journal, err = l.loadJournal(ctx, h)
	return stored, err
}

func (l *lease) loadState(ctx context.Context, h head) (stored checkpoint.Stored, err error) {
	if l.listed, stored.Format, err = h.manifest(l.stateName()); err != nil || len(l.listed) == 0 {
		return stored, err
	}
	size := 0
	for _, segment := range l.listed {
		if size += segment.Size; segment.Object == "" {
			l.stored += int64(segment.Stored.Size)
		}
	}
	l.held.Add(l.stored)
	// Without a claim, the next checkpoint could take the segments away.
	if size <= heldBytes || l.owner == "" {
		stored.State, err = l.readSegments(ctx, l.listed)
		return stored, err
	}
	stored.State, err = l.readSegments(ctx, l.listed[:1])
	stored.State = append(stored.State, l.onDemand(ctx, l.listed[1:])...)
	return stored, err
}

func (l *lease) readSegments(ctx context.Context, listed checkpoint.Manifest) ([]state.Segment, error) {
	segments := make([]state.Segment, len(listed))
	var inRedis []checkpoint.Contents
	var positions []int
	for n, segment := range listed {
		if segments[n] = segment.Segment; segment.Object == "" {
			inRedis, positions = append(inRedis, segment.Stored), append(positions, n)
		}
	}
	data, err := l.store.readChunks(ctx, l.stateName(), inRedis, func(pipe redis.Pipeliner, n, i int) *redis.StringCmd {
		return pipe.Get(ctx, l.keys.chunk(listed[positions[n]].Name, i))
	})
	if err != nil {
		return nil, err
	}
	for i, n := range positions {
		var ok bool
		if segments[n].Bytes, ok = listed[n].Expand(data[i]); !ok {
			return nil, checkpoint.Damaged(l.stateName(), "its checksum does not match")
		}
		data[i] = nil
	}
	return segments, l.store.objects.getAll(ctx, l.stateName(), listed, segments)
}

func (l *lease) loadJournal(ctx context.Context, h head) ([][]byte, error) {
	gap := checkpoint.Damaged("the journal of "+l.name,
		fmt.Sprintf("it should run from entry %d to %d, but has a gap or a surplus", h.Covered+1, h.Last))
	if h.Covered+h.Entries != h.Last {
		return nil, gap
	}
	var journal [][]byte
	for first := uint64(0); first < h.Entries; first += journalPage {
		end := min(first+journalPage, h.Entries)
		page, err := l.store.conn.Client.LRange(ctx, l.keys.journal(), int64(first), int64(end-1)).Result()
		if err != nil {
			return nil, redisconn.Classify(err)
		}
		if uint64(len(page)) != end-first {
			return nil, gap
		}
		for _, sealed := range page {
			seq := h.Covered + uint64(len(journal)) + 1
			entry, err := checkpoint.Unseal(fmt.Sprintf("journal entry %d of %s", seq, l.name), seq, sealed)
			if err != nil {
				return nil, err
			}
			l.held.Add(int64(len(sealed)))
			journal = append(journal, entry.Bytes)
		}
	}
	return journal, nil
}
