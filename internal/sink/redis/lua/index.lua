-- With an index, the keys after a document's are its index and, if documents expire, a sorted set of when each does.
-- Scores are event times, which in a backfill say nothing of when a document was written.
local indexed, nowMs = has('i'), nil
if indexed and ttl == '' then
  keysPerRow = 2
elseif indexed then
  local now = call('TIME')
  keysPerRow, nowMs = 3, now[1] * 1000 + math.floor(now[2] / 1000)
end

local function unindex(k, document)
  call('ZREM', KEYS[k + 1], document)
  if nowMs then call('ZREM', KEYS[k + 2], document) end
end

local function index(k, score)
  call('ZADD', KEYS[k + 1], score, KEYS[k])
  if not nowMs then return call('PERSIST', KEYS[k + 1]) end -- the output may once have had a TTL
  call('ZADD', KEYS[k + 2], string.format('%.0f', nowMs + ttl), KEYS[k])
  call('PEXPIRE', KEYS[k + 1], ttl)
  call('PEXPIRE', KEYS[k + 2], ttl)
  while true do
    local first = call('ZRANGE', KEYS[k + 2], 0, 0, 'WITHSCORES')
    if tonumber(first[2]) > nowMs then return end
    unindex(k, first[1])
  end
end

local function demandIndex(k)
  demand('ZADD', KEYS[k + 1], '0', '')
  demand('ZREM', KEYS[k + 1], '')
  if nowMs then demand('ZRANGE', KEYS[k + 2], '0', '0') else demand('PERSIST', KEYS[k + 1]) end
end

