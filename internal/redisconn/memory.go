package redisconn

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Memory gives the bytes that Redis may use on all its masters, and on the smallest: maxmemory, or else the machine's
// memory. Both are 0 if a server does not say.
func (c *Conn) Memory(ctx context.Context) (all, smallest int64) {
	var mutex sync.Mutex
	var limits []int64
	err := c.eachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
		info := master.InfoMap(ctx, "memory")
		number := func(name string) int64 {
			n, _ := strconv.ParseInt(info.Item("Memory", name), 10, 64)
			return n
		}
		mutex.Lock()
		defer mutex.Unlock()
		limits = append(limits, cmp.Or(number("maxmemory"), number("total_system_memory")))
		all += limits[len(limits)-1]
		return info.Err()
	})
	if err != nil || len(limits) == 0 || slices.Min(limits) == 0 {
		return 0, 0
	}
	return all, slices.Min(limits)
}
