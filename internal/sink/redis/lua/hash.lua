local function read(k) return try('HGET', KEYS[k], stampField) end

local function remove(k) call('DEL', KEYS[k]) end

local function put(k, at)
  local key = KEYS[k]
  if not fresh then call('DEL', key) end
  call('HSET', key, fill(at))
  if ttl ~= '' then call('PEXPIRE', key, ttl) end
end

local function demandWrites(k) demand('HSET', KEYS[k], stampField, '') end

