-- Reads the stamps that sink/stamp.go writes and explains. The function replaces must agree with Stamp.Replaces.
local byte, sub = string.byte, string.sub
local PROVISIONAL, INCOMPLETE, COMPLETE = byte('1'), byte('2'), byte('3')

-- Lua compares strings in the server's locale. Only one that goes by bytes puts Z before a.
local isBelow = function(a, b) return a < b end
if not ('Z' < 'a') then
  isBelow = function(a, b)
    for i = 1, #a do
      local x, y = byte(a, i), byte(b, i)
      if x ~= y then return x < y end
    end
    return false
  end
end

local function finality(stamp) return byte(stamp, 12) end
local function sameGeneration(a, b) return sub(a, 13, 23) == sub(b, 13, 23) end

local function replaces(new, old)
  local newFinality, oldFinality = byte(new, 12), byte(old, 12)
  if newFinality == PROVISIONAL and oldFinality ~= PROVISIONAL then
    if oldFinality == COMPLETE or sameGeneration(new, old) then return false end
  elseif oldFinality == PROVISIONAL and newFinality ~= PROVISIONAL and sameGeneration(new, old) then
    return true
  end
  return isBelow(old, new)
end

local function timeAndPartition(stamp)
  if finality(stamp) == COMPLETE then return sub(stamp, 1, 11), sub(stamp, 35, 38) end
  return sub(stamp, 24, 34), sub(stamp, 46, 49)
end

-- Tells whether two partitions made the same result.
local function collide(new, old)
  if finality(new) == PROVISIONAL or finality(old) == PROVISIONAL then return false end
  local newTime, newPartition = timeAndPartition(new)
  local oldTime, oldPartition = timeAndPartition(old)
  return newPartition ~= oldPartition and newTime == oldTime and sameGeneration(new, old)
end

