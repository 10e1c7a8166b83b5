-- A row's keys are the set and a hash of its members' stamps. Its values are the member and the score.
keysPerRow = 2

local function read(k, at)
  local score = try('ZSCORE', KEYS[k], ARGV[at + 1])
  if type(score) ~= 'string' then return score end
  return call('HGET', KEYS[k + 1], ARGV[at + 1])
end

local function remove(k, at)
  call('ZREM', KEYS[k], ARGV[at + 1])
  call('HDEL', KEYS[k + 1], ARGV[at + 1])
end

local function put(k, at)
  call('HSET', KEYS[k + 1], ARGV[at + 1], ARGV[at])
  call('ZADD', KEYS[k], ARGV[at + 2], ARGV[at + 1])
  if ttl ~= '' then
    call('PEXPIRE', KEYS[k], ttl)
    call('PEXPIRE', KEYS[k + 1], ttl)
  end
end

local function demandWrites(k) demand('ZADD', KEYS[k], '0', '') end

