-- Applies each row that replaces what is stored. It returns pairs: a row's index in the call and its problem.
local WRONG_TYPE, WRONG_STREAM_TYPE, COLLISION, WRONG_INDEX_TYPE = 1, 2, 3, 4

local changeStream, changeStreamIsWrong
if changes then
  changeStream = KEYS[firstKey]
  firstKey = firstKey + 1
  changeStreamIsWrong = holdsOtherThan('stream', changeStream)
  demand('XADD', changeStream, '*', 'key', '')
end
demandWrites(firstKey)
if indexed then demandIndex(firstKey) end
if ttl ~= '' then demand('PEXPIRE', KEYS[firstKey], ttl) end
if tombstones then keysPerRow = keysPerRow + 1 end
fresh = distinct and call('EXISTS', unpack(KEYS, firstKey)) == 0

-- A shape is 'put' or 'delete', the number of values, their names, the number of null columns and their names.
local deleting
local function readShape(at)
  deleting, width = ARGV[at] == 'delete', tonumber(ARGV[at + 1])
  fields = {stampField, ''}
  for i = 1, width do fields[2 * i + 1], fields[2 * i + 2] = ARGV[at + 1 + i], '' end
  at = at + 2 + width
  local nulls = tonumber(ARGV[at])
  absent = {unpack(ARGV, at + 1, at + nulls)}
  return at + nulls + 1
end

local function publish(k, at, operation)
  if changeValues then
    append(changeStream, cap, 'key', KEYS[k], 'op', operation, 'value', ARGV[at + width + 1])
  elseif changes then
    append(changeStream, cap, 'key', KEYS[k], 'op', operation)
  end
end

-- A provisional deletion takes back only a provisional document, and is remembered for less long.
local function delete(k, at, old, exists)
  local stamp, tombstone = ARGV[at], KEYS[k + keysPerRow - 1]
  if finality(stamp) ~= PROVISIONAL then
    call('SET', tombstone, stamp, 'EX', deletionSeconds)
    exists = exists or (not fresh and call('EXISTS', KEYS[k]) == 1)
  elseif not old or finality(old) == PROVISIONAL then
    call('SET', tombstone, stamp, 'EX', RETRACTION_SECONDS)
  else
    return
  end
  if indexed then unindex(k, KEYS[k]) end
  if exists then
    remove(k, at, old)
    publish(k, at, 'delete')
  end
end

-- After a row's stamp and values come its JSON, if changes carry that, and then its score in the index.
local extra = 1 + (changeValues and 1 or 0) + (indexed and 1 or 0)

local function apply(k, at)
  if indexed and holdsOtherThan('zset', KEYS[k + 1]) then return WRONG_INDEX_TYPE end
  if changeStreamIsWrong then return WRONG_STREAM_TYPE end
  local old, exists = false, false
  if not fresh then
    old = read(k, at)
    if isWrongType(old) then return WRONG_TYPE end
    exists = old and #old == 64
    if not exists then old = tombstones and call('GET', KEYS[k + keysPerRow - 1]) end
  end
  if old then
    if soleWriter and collide(ARGV[at], old) then return COLLISION end
    if not replaces(ARGV[at], old) then return end
  end
  if deleting then return delete(k, at, old, exists) end
  put(k, at, old)
  if indexed then index(k, ARGV[at + width + extra - 1]) end
  if changes then publish(k, at, 'upsert') end
end

local problems, row, at = {}, 0, 9
for k = firstKey, #KEYS, keysPerRow do
  if #ARGV[at] ~= 64 then at = readShape(at) end
  local problem = apply(k, at)
  if problem then
    problems[#problems + 1] = row
    problems[#problems + 1] = problem
  end
  row, at = row + 1, at + width + extra
end
return problems
