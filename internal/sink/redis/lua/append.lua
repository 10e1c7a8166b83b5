-- Adds the entries that are past the stored position to their streams. The first key is a hash of positions, and
-- one key follows for each entry. An entry is its position, the number of its arguments, and those. Positions have
-- 20 digits, which sort alike in every locale. It returns pairs: an entry's index in the call and its problem.
local WRONG_TYPE = 1
local ttl, cap, writer, stopAtProblem = ARGV[5], ARGV[6], ARGV[7], ARGV[8] ~= ''
local positions = KEYS[firstKey]
local stored = call('HGET', positions, writer) or ''

demand('HSET', positions, writer, '')
if ttl ~= '' then demand('PEXPIRE', KEYS[firstKey + 1], ttl) end

local problems, isWrong, written, reached, at = {}, {}, {}, nil, 9
for k = firstKey + 1, #KEYS do
  local stream, position, last = KEYS[k], ARGV[at], at + 1 + tonumber(ARGV[at + 1])
  if isWrong[stream] == nil then isWrong[stream] = holdsOtherThan('stream', stream) end
  if isWrong[stream] then
    problems[#problems + 1] = k - firstKey - 1
    problems[#problems + 1] = WRONG_TYPE
    if stopAtProblem then break end
  elseif stored < position then
    append(stream, cap, unpack(ARGV, at + 2, last))
    written[stream], reached = true, position
  end
  at = last + 1
end

if reached then call('HSET', positions, writer, reached) end
if ttl ~= '' then
  for stream in pairs(written) do call('PEXPIRE', stream, ttl) end
end
return problems
