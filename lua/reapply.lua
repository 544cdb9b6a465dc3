#!lua flags=allow-oom
-- Applies journal entries that Redis has lost. Each entry names the one before it, so the partition lacks
-- none up to the end of the chain that begins where its journal stood. Several processes may each hold a part.
-- Inputs:
--   entries  []string  oldest first
-- Events: those of the entries' changes.
local layout = require("layout")
local partition = require("partition")
local journal = require("journal")
local replay = require("replay")

local entries = { partition.inputs() }

local state = redis.call("HMGET", partition.state, layout.STATE_JOURNAL_COVERED, layout.STATE_JOURNAL_LAST)
local covered, last = tonumber(state[1]), tonumber(state[2]) or 0
local is_late = last > covered -- the node has made entries of its own meanwhile
local unchained = partition.base .. layout.REAPPLIED_KEY -- entries' numbers, scored by the number before each

--- Applies the entries that no process has sent before.
---@return boolean applied_any
local function apply_new_entries()
  local applied_any = false
  for _, entry in ipairs(entries) do
    local _, _, previous, number, items_at = struct.unpack(layout.JOURNAL_HEADER, entry)
    if number > covered and not redis.call("ZSCORE", unchained, partition.int(number)) then
      replay.items(entry, items_at, number)
      redis.call("ZADD", unchained, partition.int(previous), partition.int(number))
      applied_any = true
    end
  end
  return applied_any
end

--- Raises `covered` for as long as an applied entry follows the one that it names.
local function extend_chain()
  repeat
    local reached = partition.int(covered)
    local following = redis.call("ZRANGE", unchained, "-inf", reached, "BYSCORE")
    redis.call("ZREMRANGEBYSCORE", unchained, "-inf", reached)
    for _, number in ipairs(following) do
      covered = math.max(covered, tonumber(number))
    end
  until #following == 0
  redis.call("PEXPIRE", unchained, layout.REPEAT_TIME)
end

if not apply_new_entries() then
  return { "ok" }
end
extend_chain()
local now = partition.int(partition.now)
redis.call("HSET", partition.state, layout.STATE_JOURNAL_COVERED, partition.int(covered),
  layout.STATE_JOURNAL_LAST, partition.int(math.max(last, covered)),
  layout.STATE_UNSETTLED_AT, now, layout.STATE_REPAIRED_AT, now)
if not is_late then -- the entries are back in their order, so the other processes need no new entry
  journal.items = {}
end
return { "ok" }
