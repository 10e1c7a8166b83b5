package redis

import (
	"context"

	"tidemark/internal/redisconn"
)

func (r *Store) keyKindsKey() string { return r.prefix + "keykinds" }

var swapKeyKinds = redisconn.NewScript(`
if ARGV[2] ~= '' then redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) end
return redis.call('HGETALL', KEYS[1])`, redisconn.EvenWhenFull)

// ShareKeyKinds implements checkpoint.Store.
func (r *Store) ShareKeyKinds(ctx context.Context, task string, note []byte) (map[string][]byte, error) {
	pairs, err := r.conn.Eval(ctx, swapKeyKinds, []string{r.keyKindsKey()}, task, string(note)).StringSlice()
	notes := map[string][]byte{}
	for i := 0; i < len(pairs); i += 2 {
		notes[pairs[i]] = []byte(pairs[i+1])
	}
	return notes, err
}
