package redisconn

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Full reports whether any master is over its maxmemory and may evict nothing, so that it refuses writes.
func (c *Conn) Full(ctx context.Context) (bool, error) {
	var full atomic.Bool
	err := c.eachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		info := master.InfoMap(ctx, "memory")
		bytes := func(item string) int64 {
			n, _ := strconv.ParseInt(info.Item("Memory", item), 10, 64) // 0 if the server does not say
			return n
		}
		used, limit := bytes("used_memory")-bytes("mem_not_counted_for_evict"), bytes("maxmemory")
		if limit > 0 && used > limit && info.Item("Memory", "maxmemory_policy") == "noeviction" {
			full.Store(true)
		}
		return info.Err()
	})
	return full.Load(), err
}
