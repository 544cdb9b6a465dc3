#!lua flags=allow-oom
-- Applies journal entries that Redis has lost. Each entry names the one before it, so the partition is
-- whole up to the end of the chain that begins where its journal stood. Several processes may each hold parts of it.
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

local applied_any = false
for _, entry in ipairs(entries) do
  local _, _, previous, number, items_at = struct.unpack(layout.JOURNAL_HEADER, entry)
  if number > covered and not redis.call("ZSCORE", unchained, partition.int(number)) then
    replay.items(entry, items_at, number)
    redis.call("ZADD", unchained, partition.int(previous), partition.int(number))
    applied_any = true
  end
end
if not applied_any then
  return { "ok" }
end

repeat
  local reached = partition.int(covered)
  local following = redis.call("ZRANGE", unchained, "-inf", reached, "BYSCORE")
  redis.call("ZREMRANGEBYSCORE", unchained, "-inf", reached)
  for _, number in ipairs(following) do
    covered = math.max(covered, tonumber(number))
  end
until #following == 0
redis.call("PEXPIRE", unchained, layout.REPEAT_TIME)

local now = partition.int(partition.now)
redis.call("HSET", partition.state, layout.STATE_JOURNAL_COVERED, partition.int(covered),
  layout.STATE_JOURNAL_LAST, partition.int(math.max(last, covered)),
  layout.STATE_UNSETTLED_AT, now, layout.STATE_REPAIRED_AT, now)
if not is_late then -- the journal goes on as it was. Only changes that are out of their order need a new entry.
  journal.items = {}
end
return { "ok" }
