package redis

import (
	"context"
	"strconv"
	"time"

	"tidemark/internal/redisconn"
)

// maxPlacedKeys bounds the hash of keys to about 10 MB. When it is full it starts afresh.
const maxPlacedKeys = 1 << 17

// A conflict renews the expiry, so that a job that is restarted over and over keeps stopping.
var placeKeys = redisconn.NewScript(`
local key, partition, ttl = KEYS[1], ARGV[1], ARGV[2]
local size, conflict = redis.call('HLEN', key), nil
if size >= tonumber(ARGV[3]) then
  redis.call('UNLINK', key)
  size = 0
end
for i = 4, #ARGV do
  if redis.call('HSETNX', key, ARGV[i], partition) == 0 then
    local other = redis.call('HGET', key, ARGV[i])
    if other ~= partition then
      conflict = {i - 4, tonumber(other)}
      break
    end
  end
end
if size == 0 or conflict then redis.call('PEXPIRE', key, ttl) end
return conflict or {-1, 0}`, redisconn.EvenWhenFull, redisconn.Expendable)

func (r *Store) placedKey() string { return r.prefix + "keys" }

// PlaceKeys notes, for at most ttl, that keys with these digests were seen on a partition. It gives the index
// of the first that was seen on another, and that partition; or -1.
func (r *Store) PlaceKeys(ctx context.Context, partition int32, digests []string, ttl time.Duration) (index int, other int32, err error) {
	args := append([]string{strconv.Itoa(int(partition)), strconv.FormatInt(ttl.Milliseconds(), 10), strconv.Itoa(maxPlacedKeys)}, digests...)
	reply, err := r.conn.Eval(ctx, placeKeys, []string{r.placedKey()}, args...).Int64Slice()
	if err != nil {
		return 0, 0, err
	}
	return int(reply[0]), int32(reply[1]), nil
}
