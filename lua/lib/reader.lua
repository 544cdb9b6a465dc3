-- Reading the partition's log in bounded steps.
local layout = require("layout")
local partition = require("partition")
local head = require("head")
local erasures = require("erasures")

local reader = {}

local MAX_FETCH = 64
local MAX_ENTRIES = 1024
local MAX_SKIPPED_BYTES = 1048576

---@alias Entry {[1]: string, [2]: string[]} an id, and its names and values

--- The bytes of the values that a caller can make long.
---@param values string[] an entry's names and values
---@return integer
function reader.size(values)
  return #values[layout.ENTRY_DATA] + #values[layout.ENTRY_REASON] + #(values[layout.ENTRY_REMARK] or "")
end

--- How many entries to fetch next for about `bytes` of them. XRANGE takes only a count, so the sizes
--- are guessed from the last entry read and from the average of those that are left. In case the
--- guess is wrong, a fetch is at most eight times what has been read so far.
---@param last Entry
---@param passed integer how many entries have been read so far
---@param bytes integer
---@return integer
local function entries_for(last, passed, bytes)
  local bytes_left = head.bytes - last[2][layout.ENTRY_OFFSET]
  if bytes_left <= bytes then
    return MAX_FETCH
  end
  local average = bytes_left / math.max(1, head.sequence - select(2, head.split(last[1])) + 1)
  return math.min(MAX_FETCH, 8 * passed, math.ceil(bytes / math.max(average, reader.size(last[2]))))
end

--- Reads on from a position until it has `count` entries or `bytes` of them, or has seen enough.
---@param position string
---@param count integer
---@param bytes integer
---@param wanted fun(fields: string[]): boolean
---@return Entry[] entries
---@return string position the last id that it passed
---@return integer lost how many entries were dropped between the position and the first one read
function reader.read(position, count, bytes, wanted)
  local _, from = head.split(position)
  local entries = redis.call("XRANGE", partition.log, "(" .. position, "+", "COUNT", "1")
  if #entries == 0 then
    return {}, head.id, head.sequence - from
  end
  local found, passed, skipped_bytes = {}, 0, 0
  local lost = select(2, head.split(entries[1][1])) - from - 1
  repeat
    for _, entry in ipairs(entries) do
      position = entry[1]
      passed = passed + 1
      local size = reader.size(entry[2])
      if wanted(entry[2]) then
        found[#found + 1] = entry
        bytes = bytes - size
      else
        skipped_bytes = skipped_bytes + size
      end
      if #found == count or bytes <= 0 then
        return found, position, lost
      end
    end
    if position == head.id or passed >= MAX_ENTRIES or skipped_bytes > MAX_SKIPPED_BYTES then
      break
    end
    -- The more it has skipped, the further it has to look for what is wanted.
    local fitting = entries_for(entries[#entries], passed, math.max(bytes, skipped_bytes))
    local fetch = math.min(fitting, math.max(count - #found, passed - #found))
    entries = redis.call("XRANGE", partition.log, "(" .. position, "+", "COUNT", partition.int(fetch))
  until #entries == 0
  return found, position, lost
end

--- Turns entries, in place, into what is sent to Go: the id, then the values without their names.
---@param entries Entry[]
---@return string[][]
function reader.values(entries)
  if #entries > 0 and redis.call("HGET", partition.state, layout.STATE_ERASING) then
    -- Rare
    erasures.hide(entries)
  end
  for i, entry in ipairs(entries) do
    local values, fields = { entry[1] }, entry[2]
    for at = 2, #fields, 2 do
      values[#values + 1] = fields[at]
    end
    entries[i] = values
  end
  return entries
end

return reader
