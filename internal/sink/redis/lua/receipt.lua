-- Opens every script that writes rows, and stops it if Redis has lost acknowledged writes: see receipt.go. Either
-- check is off if its first argument is ''.
-- The script's own keys start at KEYS[firstKey], and its arguments at ARGV[5].
local call, try, KEYS, ARGV = redis.call, redis.pcall, KEYS, ARGV
local firstKey = 1

-- ARGV[1] is the task's owner, and ARGV[2] the last entry that it journaled. Rows that come of a lost entry
-- might not be repeated by the replay, and would stand in the way of its rows.
if ARGV[1] ~= '' then
  local head = call('HMGET', KEYS[firstKey], 'owner', 'last')
  if head[1] ~= ARGV[1] or tonumber(head[2] or '0') < tonumber(ARGV[2]) then
    return redis.error_reply('ROLLEDBACK past a journal entry, or taken over')
  end
  firstKey = firstKey + 1
end

-- ARGV[3] is the call's number among its sink's calls, and ARGV[4] the number of the call before it. Redis loses
-- only its latest writes, so a receipt that has reached a number vouches for all the calls before.
if ARGV[3] ~= '' then
  local reached = tonumber(call('GET', KEYS[firstKey]) or '0')
  if reached < tonumber(ARGV[4]) then return redis.error_reply('ROLLEDBACK past an acknowledged call') end
  if reached < tonumber(ARGV[3]) then call('SET', KEYS[firstKey], ARGV[3], 'EX', RECEIPT_SECONDS) end
  firstKey = firstKey + 1
end

-- A script that fails keeps its earlier writes, so a command that would finish a write is cleared beforehand.
local function demand(...)
  if redis.acl_check_cmd and not redis.acl_check_cmd(...) then
    local command, key = ...
    error({err = 'NOPERM this user may not run ' .. command .. ' on ' .. key})
  end
end

-- Tells a reply of try that says the key holds another type, and raises any other error.
local function isWrongType(reply)
  if type(reply) ~= 'table' then return false end
  if not string.find(reply.err, 'WRONGTYPE', 1, true) then error(reply) end
  return true
end

local function holdsOtherThan(wanted, key)
  local kind = call('TYPE', key).ok
  return kind ~= wanted and kind ~= 'none'
end

local function append(stream, cap, ...)
  if cap == '' then return call('XADD', stream, '*', ...) end
  return call('XADD', stream, 'MAXLEN', '~', cap, '*', ...)
end

