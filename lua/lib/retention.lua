-- Dropping the oldest entries of the partition's log.
local layout = require("layout")
local partition = require("partition")
local realms = require("realms")
local head = require("head")
local counts = require("counts")

local retention = {}

-- The most that one trim reads in order to drop it.
local TRIM_ENTRIES = 256
local TRIM_BYTES = 1048576
local MAX_FETCH = 32

--- Notes in the state where the log begins after a trim.
---@param at integer the time of the oldest entry, or 0 if the log is empty
---@param offset string the bytes that were appended before that entry
---@param dropped table<string, integer> how many entries of each realm the trim has dropped
---@param dropped_at integer? the time of the last of those
local function note_first(at, offset, dropped, dropped_at)
  for realm, events in pairs(dropped) do
    counts.add(layout.STATE_REALM_DROPPED, realm, events)
  end
  head.first_at = at
  local count = partition.int(head.sequence - redis.call("XLEN", partition.log))
  redis.call("HSET", partition.state, layout.STATE_FIRST_AT, partition.int(at), layout.STATE_FIRST_OFFSET, offset,
    layout.STATE_DROPPED, count)
  if dropped_at then
    redis.call("HSET", partition.state, layout.STATE_LAST_DROPPED, partition.int(dropped_at) .. "-" .. count)
  end
end

--- Stream ids only increase. After Redis's clock steps back, entries therefore have ids with a future time.
--- The state keeps when that was first seen, which is the latest that they can have been written.
---@return fun(entry: Entry): integer written_at
local function entry_clock()
  local now = partition.now
  local ahead = redis.call("HMGET", partition.state, layout.STATE_AHEAD_UNTIL, layout.STATE_AHEAD_SINCE)
  local ahead_until, ahead_since = tonumber(ahead[1]) or 0, tonumber(ahead[2]) or 0
  if head.at > now and head.at > ahead_until then
    ahead_until, ahead_since = head.at, now
    redis.call("HSET", partition.state,
      layout.STATE_AHEAD_UNTIL, partition.int(head.at), layout.STATE_AHEAD_SINCE, partition.int(now))
  end
  return function(entry)
    local true_time = tonumber(entry[2][layout.ENTRY_TIME])
    local at = true_time or head.split(entry[1])
    local is_from_before_the_step = at > now or at <= ahead_until and not true_time
    return is_from_before_the_step and math.min(at, ahead_since) or at
  end
end

--- Drops the entries that are past their retention, and the oldest others until `size` bytes are left.
--- Only an entry itself tells its size and its realm, so this fetches one entry, then two, and so on.
---@param size number
---@param min_age integer the milliseconds for which an entry stays even if it does not fit
---@return boolean finished
---@return number bytes_left
function retention.trim(size, min_age)
  local now, written_at = partition.now, entry_clock()
  local expired_before = partition.retention > 0 and now - partition.retention or 0
  local from, fetch, dropped, dropped_bytes, by_realm, dropped_at = "-", 1, 0, 0, {}, nil
  repeat
    local entries = redis.call("XRANGE", partition.log, from, "+", "COUNT", partition.int(fetch))
    for _, entry in ipairs(entries) do
      local id, values = entry[1], entry[2]
      local at, offset = written_at(entry), values[layout.ENTRY_OFFSET]
      local bytes_left = head.bytes - offset
      local is_too_young = min_age > 0 and at > now - min_age
      local stays = at >= expired_before and (bytes_left <= size or is_too_young)
      if stays or dropped >= TRIM_ENTRIES or dropped_bytes >= TRIM_BYTES then
        redis.call("XTRIM", partition.log, "MINID", id)
        note_first(at, offset, by_realm, dropped_at)
        return stays, bytes_left
      end
      local realm = realms.of(values[layout.ENTRY_USER])
      by_realm[realm] = (by_realm[realm] or 0) + 1
      dropped, dropped_at = dropped + 1, at
      dropped_bytes = dropped_bytes + #values[layout.ENTRY_DATA]
      from = "(" .. id
    end
    fetch = math.min(2 * fetch, MAX_FETCH)
  until #entries == 0
  redis.call("XTRIM", partition.log, "MAXLEN", "0")
  note_first(0, head.bytes, by_realm, dropped_at)
  return true, 0
end

local trimmed = false

--- Applies the retention. Once in a script is enough, unless that left the log empty and it has taken an entry since.
function retention.trim_once()
  if not trimmed or head.first_at == 0 then
    trimmed = true
    retention.trim(math.huge, 0)
  end
end

return retention
