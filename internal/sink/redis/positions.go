package redis

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"tidemark/internal/redisconn"
)

// ReadPositions gives how far a run's stream outputs and dead letters have been written, by hash tag and writer.
func ReadPositions(ctx context.Context, conn *redisconn.Conn, run string) (map[string]map[string]string, error) {
	positions := map[string]map[string]string{}
	for tags := range slices.Chunk(conn.EveryTag(), pipelineRows) {
		pipe, replies := conn.Client.Pipeline(), make([]*redis.MapStringStringCmd, len(tags))
		for i, tag := range tags {
			replies[i] = pipe.HGetAll(ctx, positionsKey(run, tag))
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return nil, redisconn.Classify(err)
		}
		for i, reply := range replies {
			if len(reply.Val()) > 0 {
				positions[tags[i]] = reply.Val()
			}
		}
	}
	return positions, nil
}

var raisePositions = redisconn.NewScript(`
for i = 1, #ARGV, 2 do
  if (redis.call('HGET', KEYS[1], ARGV[i]) or '') < ARGV[i + 1] then redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
end
return 1`)

// RaisePositions stores what ReadPositions gave, but lowers none. Those of one server do not fit a Cluster, nor the
// reverse, and are left out: the rows of the journal are then written again.
func RaisePositions(ctx context.Context, conn *redisconn.Conn, run string, positions map[string]map[string]string) error {
	var calls []*redisconn.Call
	for tag, writers := range positions {
		call := &redisconn.Call{Script: raisePositions, Keys: []string{positionsKey(run, tag)}}
		for writer, position := range writers {
			call.Args = append(call.Args, writer, position)
		}
		if conn.IsCluster() == (tag != "") {
			calls = append(calls, call)
		}
	}
	return conn.Run(ctx, calls...)
}
