#!lua flags=no-writes
-- Reads a user's live sessions, newest first, but for the spare ones. It stops one session after it
-- has enough, so the caller knows that more follow.
-- Inputs:
--   user    string
--   before  string  the score below which to begin
--   count   int     sessions that are enough
--   bytes   int     of records that are enough
-- Reply:
--   ids      []id
--   scores   []int
--   records  []string
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local keys = require("keys")

local user, before, count, bytes = partition.inputs()
count, bytes = tonumber(count), tonumber(bytes)

--- The header decides, so that a session which is not listed costs little, however large it is.
--- An unreadable record counts as listed, so that reading it fails the list.
---@param id string
---@return boolean?
local function is_listed(id)
  local start, unreadable = records.try_read_start(id)
  return unreadable or start and partition.now < record.deadline(start) and not record.has_flag(start, layout.SPARE)
end

local ids, scores, found = {}, {}, {}
repeat -- only dead and spare entries make it go round again
  local entries = redis.call("ZRANGE", keys.of_user(layout.INDEX_KEY, user), "(" .. before, "-inf",
    "BYSCORE", "REV", "LIMIT", "0", partition.int(count + 1), "WITHSCORES")
  for i = 1, #entries, 2 do
    local id = entries[i]
    before = entries[i + 1]
    if is_listed(id) then
      local raw = records.read(id)
      ids[#ids + 1], scores[#scores + 1], found[#found + 1] = id, tonumber(before), raw
      if #found > count or bytes <= 0 then
        return { "ok", ids, scores, found }
      end
      bytes = bytes - #raw
    end
  end
until #entries < 2 * (count + 1)
return { "ok", ids, scores, found }
