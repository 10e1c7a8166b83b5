-- The settings of an upsert call. A file for the output's type follows, and defines
--   read(k, at)         the stamp of the document at KEYS[k]; anything else if it has none, or an error reply
--   put(k, at, old)     writes the row whose stamp is ARGV[at] and whose values follow it
--   remove(k, at, old)  deletes the document
--   demandWrites(k)     fails unless the user may run put
-- and may widen keysPerRow.
local ttl, stampField = ARGV[5], ARGV[6]
local cap = ARGV[7] -- of the change stream, or of a sorted set, which has none
local function has(flag) return string.find(ARGV[8], flag, 1, true) ~= nil end
local distinct, soleWriter, tombstones = has('d'), has('s'), has('t')
local changes, changeValues = has('c'), has('v')
local deletionSeconds = string.match(ARGV[8], '%d+')
local keysPerRow = 1

-- The shape of the rows at hand: how many values each has, their names with gaps for them, and the null columns.
local width, fields, absent
-- Set when none of the call's keys exists, as with most windows' results.
local fresh = false

local function fill(at)
  fields[2] = ARGV[at]
  for i = 1, width do fields[2 * i + 2] = ARGV[at + i] end
  return unpack(fields)
end

