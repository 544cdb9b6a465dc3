#!lua flags=allow-oom
-- One short step in taking erased users' data out of the log. A stream's entry cannot be changed, and a deleted one
-- keeps its bytes in memory and in snapshots. So the log is copied with the same ids, and the copy takes its place.
-- The copy itself shows how far that has come, so any process can take the next step.
-- Inputs:
--   handed_on  []string  those of an earlier reply's pending sessions that have been dealt with
-- Reply:
--   copying  bool      whether it needs another step, whatever becomes of the pending sessions
--   pending  []string  work in other partitions, kept until it is handed on. Each is a session's id, followed by its
--                      record if it is still on its links, or by its successor's id if it is for erase_visitor.lua.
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
local MAX_PENDING = 64

-- Scores. Links go first, so that a visitor whose shard is down keeps no erased record waiting.
local LINKED, VISITOR = "0", "1"

local handed_on = { partition.inputs() }

local copy, pending = partition.base .. layout.SCRUB_LOG_KEY, partition.base .. layout.SCRUB_PENDING_KEY
local _, consumed = head.split(schedule.position())

-- The scores and members that this step adds to the pending sessions.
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

--- Before an entry is blanked, drops what a second click would find of its session, and notes the work in other
--- partitions to which it leads.
---@param entry Entry
local function follow(entry)
  local values = entry[2]
  local id, detail, data = values[layout.ENTRY_SESSION], values[layout.ENTRY_DETAIL], values[layout.ENTRY_DATA]
  if data == "" or record.has_flag(data, layout.ERASED) then
    return
  elseif values[layout.ENTRY_TYPE] == "session.created" and detail ~= "" then
    redis.call("ZADD", pending, VISITOR, detail .. id)
  elseif values[layout.ENTRY_REASON] == "replaced" then
    redis.call("DEL", partition.base .. layout.PREVIOUS_KEY .. id)
  end
  local is_end = values[layout.ENTRY_TYPE] == "session.revoked" or values[layout.ENTRY_TYPE] == "session.expired"
  if is_end and record.has_flag(data, layout.LINKED) and select(2, head.split(entry[1])) > consumed then
    linked[#linked + 1], linked[#linked + 2] = LINKED, id .. fields.with_attributes(data, "")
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
  if #linked > 0 then
    redis.call("ZADD", pending, unpack(linked))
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
  redis.call("ZREM", pending, unpack(handed_on))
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
if not copying and redis.call("EXISTS", pending) == 0 then
  redis.call("HDEL", partition.state, layout.STATE_ERASING)
end
return { "ok", copying, redis.call("ZRANGE", pending, "0", MAX_PENDING - 1) }
