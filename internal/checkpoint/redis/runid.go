package redis

import (
	"context"
	"errors"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/redisconn"
)

// A run's id is random, and tells the Redis that holds the run from any other, whatever URL leads to it.
func (r *Store) idKey() string { return r.prefix + "id" }

// ID gives the run's id, or "" if this Redis has none.
func (r *Store) ID(ctx context.Context) (string, error) {
	id, err := r.conn.Client.Get(ctx, r.idKey()).Result()
	if errors.Is(err, redis.Nil) {
		return "", nil
	}
	return id, redisconn.Classify(err)
}

// EstablishID stores proposed as the run's id unless it has one, and returns the one that stands.
func (r *Store) EstablishID(ctx context.Context, proposed string) (string, error) {
	return r.conn.Eval(ctx, swap, []string{r.idKey()}, "", proposed).Text()
}

var restoreID = redisconn.NewScript(`
if redis.call('GET', KEYS[1]) ~= ARGV[1] then redis.call('SET', KEYS[1], ARGV[1]) end
return 1`, redisconn.EvenWhenFull, redisconn.Expendable)

// RestoreID stores the id that the run's instances joined with, in case Redis has lost it since.
func (r *Store) RestoreID(ctx context.Context, id string) error {
	return r.conn.Eval(ctx, restoreID, []string{r.idKey()}, id).Err()
}
