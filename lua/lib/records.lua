-- Fetching and storing the partition's records.
--
-- A record that has another format or is damaged is "unreadable". Its session may be alive, so
-- every script leaves it as it is.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local fields = require("fields")

local records = {}

--- Runs GET or GETRANGE. A key of another type reads as a text that is no record.
---@return string|false
local function fetch(...)
  local reply = redis.pcall(...)
  if reply and reply.err then
    return string.find(reply.err, "^WRONGTYPE") and "?" or error(reply)
  end
  return reply
end

--- The record, live or lingering, for a caller that can pass over an unreadable one.
---@param id string
---@return string? raw
---@return boolean? unreadable
function records.try_read(id)
  local raw = fetch("GET", partition.base .. layout.RECORD_KEY .. id)
  if raw and record.has_header(raw) then
    local cut_short = fields.last_byte(raw) > #raw
    return not cut_short and raw or nil, cut_short
  end
  return nil, raw ~= false
end

--- The record, live or lingering. An unreadable one stops the script, so call this before writing.
---@param id string
---@return string? raw
function records.read(id)
  local raw, unreadable = records.try_read(id)
  if unreadable then
    error(redis.error_reply("UNREADABLE the record has an unknown format"))
  end
  return raw
end

--- Like try_read, but it fetches only as much as holds the header and the policy.
---@param id string
---@return string? start
---@return boolean? unreadable
function records.try_read_start(id)
  local key = partition.base .. layout.RECORD_KEY .. id
  local start = fetch("GETRANGE", key, "0", layout.LAST_POLICY_OFFSET)
  if record.has_header(start) then
    return start
  end
  return nil, redis.call("EXISTS", key) == 1
end

--- Writes a live session's record and its timer. Redis keeps a key through the millisecond of its
--- expiry, so the timer's is the one before the deadline: it exists exactly while the session lives.
---@param id string
---@param raw string
---@param deadline integer from record.deadline
function records.write(id, raw, deadline)
  redis.call("SET", partition.base .. layout.RECORD_KEY .. id, raw, "PXAT", partition.int(deadline + partition.linger))
  redis.call("SET", partition.base .. layout.TIMER_KEY .. id, "0", "PXAT", partition.int(deadline - 1))
end

return records
