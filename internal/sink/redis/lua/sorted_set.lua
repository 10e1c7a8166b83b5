-- A row's keys are the set and a hash of its members' stamps. Its values are the member and the score.
--
-- A capped set has a third key, which lists the members that were dropped last, in that order. They keep their stamps.
-- Otherwise a member that fell from 50 to 5 and was dropped would be back at 50 when that row was sent again.
local capped = cap ~= ''
keysPerRow = capped and 3 or 2

local function read(k, at)
  local score = try('ZSCORE', KEYS[k], ARGV[at + 1])
  if capped and not score then score = call('ZSCORE', KEYS[k + 2], ARGV[at + 1]) end
  if type(score) ~= 'string' then return score end
  return call('HGET', KEYS[k + 1], ARGV[at + 1])
end

local function remove(k, at)
  call('ZREM', KEYS[k], ARGV[at + 1])
  call('HDEL', KEYS[k + 1], ARGV[at + 1])
  if capped then call('ZREM', KEYS[k + 2], ARGV[at + 1]) end
end

local function allButLast(key, count) return call('ZRANGE', key, 0, string.format('%.0f', -1 - count)) end

local function trim(set, stamps, dropped)
  local excess = allButLast(set, tonumber(cap))
  if #excess == 0 then return end
  local turn = (call('ZRANGE', dropped, -1, -1, 'WITHSCORES')[2] or 0) + 1
  for _, member in ipairs(excess) do
    call('ZREM', set, member)
    call('ZADD', dropped, string.format('%.0f', turn), member)
  end
  for _, member in ipairs(allButLast(dropped, math.max(tonumber(cap), FEWEST_DROPPED))) do
    call('ZREM', dropped, member)
    call('HDEL', stamps, member)
  end
end

local function put(k, at)
  call('HSET', KEYS[k + 1], ARGV[at + 1], ARGV[at])
  call('ZADD', KEYS[k], ARGV[at + 2], ARGV[at + 1])
  if capped then
    call('ZREM', KEYS[k + 2], ARGV[at + 1])
    trim(KEYS[k], KEYS[k + 1], KEYS[k + 2])
  end
  if ttl ~= '' then
    for side = 0, capped and 2 or 1 do call('PEXPIRE', KEYS[k + side], ttl) end
  end
end

local function demandWrites(k)
  demand('ZADD', KEYS[k], '0', '')
  if capped then
    demand('ZREM', KEYS[k], '')
    demand('ZRANGE', KEYS[k], '0', '0')
  end
end

