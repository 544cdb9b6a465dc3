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

--- Notes the time and the offset of the log's oldest entry.
---@param at integer
---@param offset string
---@param dropped table<string, integer> how many entries of each realm have just been dropped
local function set_first(at, offset, dropped)
  for realm, events in pairs(dropped) do
    counts.add(layout.STATE_REALM_DROPPED, realm, events)
  end
  head.first_at, head.first_offset = at, offset
  redis.call("HSET", partition.state, layout.STATE_FIRST_AT, partition.int(at), layout.STATE_FIRST_OFFSET, offset,
    layout.STATE_DROPPED, partition.int(head.sequence - redis.call("XLEN", partition.log)))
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
    return (at > now or at <= ahead_until and not true_time) and math.min(at, ahead_since) or at
  end
end

--- The id from which to keep entries, as far as that can be known without reading those before it.
--- It guesses from the time where `size` bytes are left, and checks the guess against the entry there.
---@param size number
---@param min_age integer
---@param expired_before integer
---@return string
local function guess_first(size, min_age, expired_before)
  local bytes = head.bytes - head.first_offset
  if head.first_at > 0 and bytes > size then
    local guess = math.min(head.at - (head.at - head.first_at) * size / bytes, partition.now - min_age)
    local entry = guess > expired_before
      and redis.call("XRANGE", partition.log, partition.int(guess), "+", "COUNT", "1")[1]
    if entry and head.bytes - entry[2][layout.ENTRY_OFFSET] >= size * 31 / 32 then
      return entry[1]
    end
  end
  return partition.int(expired_before)
end

--- Drops the entries that are past their retention, and the oldest others until `size` bytes are left.
--- It has to fetch an entry to learn its offset, so it begins with one and doubles.
---@param size number
---@param min_age integer the milliseconds for which `size` spares an entry
---@return boolean finished
function retention.trim(size, min_age)
  local now = partition.now
  local expired_before = partition.retention > 0 and math.max(0, now - partition.retention) or 0
  local only_realm = counts.only_realm()
  if only_realm then -- otherwise each entry must be read, to count it for its realm
    counts.add(layout.STATE_REALM_DROPPED, only_realm,
      redis.call("XTRIM", partition.log, "MINID", guess_first(size, min_age, expired_before)))
  end
  local written_at = entry_clock()
  local from, count, passed, passed_bytes, by_realm = "-", 1, 0, 0, {}
  repeat
    local entries = redis.call("XRANGE", partition.log, from, "+", "COUNT", partition.int(count))
    for _, entry in ipairs(entries) do
      local at, offset = written_at(entry), entry[2][layout.ENTRY_OFFSET]
      local stays = at >= expired_before and (head.bytes - offset <= size or min_age > 0 and at > now - min_age)
      if stays or passed >= TRIM_ENTRIES or passed_bytes >= TRIM_BYTES then
        redis.call("XTRIM", partition.log, "MINID", entry[1])
        set_first(at, offset, by_realm)
        return stays
      end
      local realm = realms.of(entry[2][layout.ENTRY_USER])
      by_realm[realm] = (by_realm[realm] or 0) + 1
      from, passed, passed_bytes = "(" .. entry[1], passed + 1, passed_bytes + #entry[2][layout.ENTRY_DATA]
    end
    count = math.min(2 * count, 32)
  until #entries == 0
  redis.call("XTRIM", partition.log, "MAXLEN", "0")
  set_first(0, head.bytes, by_realm)
  return true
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
