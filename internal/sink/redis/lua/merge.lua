local function read(k) return try('HGET', KEYS[k], stampField) end

local function anotherPartIsIncomplete(key)
  for _, name in ipairs(call('HKEYS', key)) do
    if name ~= stampField and sub(name, 1, 7) == '_stamp:' and finality(call('HGET', key, name)) == INCOMPLETE then return true end
  end
  return false
end

local function unmark(key, old)
  if not old then return end
  if finality(old) == PROVISIONAL then call('HDEL', key, '_final') end
  if finality(old) == INCOMPLETE and not anotherPartIsIncomplete(key) then call('HDEL', key, '_incomplete') end
end

-- A deletion names its own columns as absent, and the id columns, which other outputs may share, as its fields.
local function remove(k, _, old)
  local key, ids = KEYS[k], {}
  for i = 1, width do ids[i] = fields[2 * i + 1] end
  unmark(key, old)
  call('HDEL', key, stampField, unpack(absent))
  if width > 0 and call('HLEN', key) <= width then call('HDEL', key, unpack(ids)) end
end

local function put(k, at, old)
  local key = KEYS[k]
  unmark(key, old)
  if not fresh and #absent > 0 then call('HDEL', key, unpack(absent)) end
  call('HSET', key, fill(at))
  if ttl ~= '' then call('PEXPIRE', key, ttl) end
end

local function demandWrites(k) demand('HSET', KEYS[k], stampField, '') end

