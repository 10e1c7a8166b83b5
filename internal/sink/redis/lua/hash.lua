local function read(k) return try('HGET', KEYS[k], stampField) end

local function remove(k) call('DEL', KEYS[k]) end

-- Writing over a document costs less than making it anew, and most often leaves no field of the old one.
local function put(k, at, old)
  local key = KEYS[k]
  if old and ttl ~= '' then
    call('HSET', key, fill(at))
    if call('HLEN', key) == width + 1 then return call('PEXPIRE', key, ttl) end
  end
  if not fresh then call('DEL', key) end
  call('HSET', key, fill(at))
  if ttl ~= '' then call('PEXPIRE', key, ttl) end
end

local function demandWrites(k)
  demand('HSET', KEYS[k], stampField, '')
  demand('HLEN', KEYS[k])
  demand('DEL', KEYS[k])
end

