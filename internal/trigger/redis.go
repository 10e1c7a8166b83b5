package trigger

import (
	"context"
	"strconv"
	"strings"

	"tidemark/internal/job"
	"tidemark/internal/redisconn"
)

// Redis is the Store of one trigger. Its two keys share a slot:
//
//	tidemark:JOB:trigger:{JOB/NAME}         hash: owner, revision, and the state as JSON
//	tidemark:JOB:trigger:{JOB/NAME}:files   hash: each file seen, to its version
//
// Its scripts work while Redis is full, since recording a run as done is what frees its checkpoint.
type Redis struct {
	conn *redisconn.Conn
	keys []string
}

// NewRedis gives the store of a trigger.
func NewRedis(conn *redisconn.Conn, ref job.TriggerRef) *Redis {
	key := redisconn.Namespace + ref.Job + ":trigger:{" + ref.Job + "/" + strings.ToLower(ref.Trigger) + "}"
	return &Redis{conn: conn, keys: []string{key, key + ":files"}}
}

var claimScript = redisconn.NewScript(`return redis.call('HSET', KEYS[1], 'owner', ARGV[1])`, redisconn.EvenWhenFull)

// Claim implements Store.
func (r *Redis) Claim(ctx context.Context, owner string) error {
	return r.conn.Eval(ctx, claimScript, r.keys, owner).Err()
}

var loadScript = redisconn.NewScript(`
local function field(name) return redis.call('HGET', KEYS[1], name) or '' end
local reply = {field('owner'), field('revision'), ''}
if reply[2] == ARGV[1] then return reply end
reply[3] = field('state')
if ARGV[2] == 'true' then
  for i, text in ipairs(redis.call('HGETALL', KEYS[2])) do reply[3 + i] = text end
end
return reply`, redisconn.EvenWhenFull)

// Load implements Store.
func (r *Redis) Load(ctx context.Context, known string, withFiles bool) (Stored, error) {
	reply, err := r.conn.Eval(ctx, loadScript, r.keys, known, strconv.FormatBool(withFiles)).StringSlice()
	if err != nil {
		return Stored{}, err
	}
	stored := Stored{Owner: reply[0], Revision: reply[1], State: reply[2], Files: map[string]string{}}
	for i := 3; i < len(reply); i += 2 {
		stored.Files[reply[i]] = reply[i+1]
	}
	return stored, nil
}

var swapScript = redisconn.NewScript(`
local revision = redis.call('HGET', KEYS[1], 'revision') or ''
if revision == ARGV[3] then return 1 end
if revision ~= ARGV[2] or ARGV[1] ~= '' and redis.call('HGET', KEYS[1], 'owner') ~= ARGV[1] then return 0 end
for i = 5, #ARGV, 2 do
  if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[2], ARGV[i]) else redis.call('HSET', KEYS[2], ARGV[i], ARGV[i + 1]) end
end
redis.call('HSET', KEYS[1], 'revision', ARGV[3], 'state', ARGV[4])
return 1`, redisconn.EvenWhenFull)

// Swap implements Store.
func (r *Redis) Swap(ctx context.Context, change Change) (bool, error) {
	args := []string{change.Owner, change.Before, change.After, change.State}
	for _, file := range change.Files {
		args = append(args, file.Path, file.Version)
	}
	return r.conn.Eval(ctx, swapScript, r.keys, args...).Bool()
}

// Forget removes the trigger's state.
func (r *Redis) Forget(ctx context.Context) error {
	return redisconn.Classify(r.conn.Client.Unlink(ctx, r.keys...).Err())
}
