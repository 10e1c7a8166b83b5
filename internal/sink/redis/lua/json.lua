local opening = '{"' .. stampField .. '":"'

local function read(k)
  local start = try('GETRANGE', KEYS[k], 0, #opening + 63)
  if type(start) ~= 'string' then return start end
  return sub(start, 1, #opening) == opening and sub(start, #opening + 1)
end

local function remove(k) call('DEL', KEYS[k]) end

local function put(k, at)
  if ttl == '' then
    call('SET', KEYS[k], ARGV[at + 1])
  else
    call('SET', KEYS[k], ARGV[at + 1], 'PX', ttl)
  end
end

local function demandWrites(k) demand('SET', KEYS[k], '') end

