package integration

import (
	"testing"

	"tidemark/integration/testbed"
	"tidemark/internal/redisconn"
	"tidemark/internal/redisconn/redistest"
)

// Left to itself, a full Redis judges a script by its first write: it would let the first of these pass, and refuse the second.
func TestFullRedisJudgesAScriptByItsTrait(t *testing.T) {
	server, ctx := realRedis(t, testbed.RedisOptions{}), t.Context()
	conn := redistest.Connect(t, redisAt(server.Addr))
	replace := redisconn.NewScript(`redis.call('DEL', KEYS[1]) return redis.call('HSET', KEYS[1], 'v', ARGV[1])`)
	force := redisconn.NewScript(`return redis.call('HSET', KEYS[1], 'v', ARGV[1])`, redisconn.EvenWhenFull)
	expect := func(want string) {
		t.Helper()
		if got, err := server.Client.HGet(ctx, "k", "v").Result(); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	testbed.Check(t, conn.Eval(ctx, replace, []string{"k"}, "first").Err())
	testbed.Check(t, conn.Eval(ctx, redisconn.NewScript("return 1"), []string{"k"}).Err())
	testbed.Check(t, server.Client.ConfigSet(ctx, "maxmemory", "1").Err())
	expectRedisError(t, conn.Eval(ctx, replace, []string{"k"}, "refused").Err(), false, "OOM")
	expectRedisError(t, conn.Eval(ctx, replace, []string{"absent"}, "refused").Err(), false, "OOM")
	expect("first")
	testbed.Check(t, conn.Eval(ctx, force, []string{"k"}, "forced").Err())
	expect("forced")
}
