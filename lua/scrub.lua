#!lua flags=allow-oom
-- One short step in taking erased users' data out of the log. A stream's entry cannot be changed, and a deleted one
-- keeps its bytes in memory and in snapshots. So the log is copied with the same ids, and the copy takes its place.
-- The copy itself shows how far that has come, so any process can take the next step.
-- Inputs:
--   handed_on  []string  the visitors of an earlier reply that have been passed to erase_visitor.lua
-- Reply:
--   copying   bool      whether it needs another step, whatever becomes of the visitors
--   visitors  []string  the sessions that erased ones had replaced: each id, followed by its successor's
--   linked    []string  the id and the record of each erased session that the janitor has yet to take off its links
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local fields = require("fields")
local head = require("head")
local reader = require("reader")
local schedule = require("schedule")
local erasures = require("erasures")

local STEP_ENTRIES = 256
local STEP_BYTES = 262144
local MAX_VISITORS = 64

local handed_on = { partition.inputs() }

local copy, visitors = partition.base .. layout.SCRUB_LOG_KEY, partition.base .. layout.SCRUB_VISITORS_KEY
local _, consumed = head.split(schedule.position())
local linked = {}

--- Drops from the copy what the log has dropped meanwhile.
---@return string position the last id that the copy has
local function resume()
  local first = redis.call("XRANGE", partition.log, "-", "+", "COUNT", "1")[1]
  local last = redis.call("XREVRANGE", copy, "+", "-", "COUNT", "1")[1]
  if first and last and select(2, head.split(last[1])) >= select(2, head.split(first[1])) then
    redis.call("XTRIM", copy, "MINID", first[1])
    return last[1]
  end
  redis.call("UNLINK", copy)
  return "0-0"
end

--- Notes the work in other partitions to which an entry leads, before it is blanked.
---@param entry Entry
local function follow(entry)
  local values = entry[2]
  local id, detail, data = values[layout.ENTRY_SESSION], values[layout.ENTRY_DETAIL], values[layout.ENTRY_DATA]
  if data == "" or record.has_flag(data, layout.ERASED) then
    return
  elseif values[layout.ENTRY_TYPE] == "session.created" and detail ~= "" then
    redis.call("ZADD", visitors, "0", detail .. id)
  end
  local is_end = values[layout.ENTRY_TYPE] == "session.revoked" or values[layout.ENTRY_TYPE] == "session.expired"
  if is_end and record.has_flag(data, layout.LINKED) and select(2, head.split(entry[1])) > consumed then
    linked[#linked + 1] = id .. fields.with_attributes(data, "")
  end
end

local function copy_some()
  local entries, reached = reader.read(resume(), STEP_ENTRIES, STEP_BYTES, function() return true end)
  for _, entry in ipairs(entries) do
    if erasures.cover(erasures.current, entry) then
      follow(entry)
      erasures.blank(entry)
    end
    redis.call("XADD", copy, entry[1], unpack(entry[2]))
  end
  if reached == head.id then
    if redis.call("EXISTS", copy) == 1 then
      redis.call("UNLINK", partition.log) -- RENAME would free it while Redis waits
      redis.call("RENAME", copy, partition.log)
    end
    redis.call("UNLINK", erasures.current)
  end
end

if #handed_on > 0 then
  redis.call("ZREM", visitors, unpack(handed_on))
end
if redis.call("EXISTS", erasures.current) == 1 then
  copy_some()
elseif redis.call("EXISTS", erasures.waiting) == 1 then
  redis.call("RENAME", erasures.waiting, erasures.current)
  redis.call("UNLINK", copy)
  copy_some()
else
  redis.call("UNLINK", copy) -- in case Redis has evicted its erasures
end
local copying = redis.call("EXISTS", erasures.current, erasures.waiting) > 0
if not copying and redis.call("EXISTS", visitors) == 0 then
  redis.call("HDEL", partition.state, layout.STATE_ERASING)
end
return { "ok", copying, redis.call("ZRANGE", visitors, "0", MAX_VISITORS - 1), linked }
