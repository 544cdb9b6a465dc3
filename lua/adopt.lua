#!lua flags=allow-oom
-- Notes that the partition is on a node with this history, and how far its journal had come when it got there.
-- Inputs:
--   history  string
local layout = require("layout")
local partition = require("partition")
local head = require("head")
local cutoffs = require("cutoffs")

local history = partition.inputs()

local held, since, last = unpack(redis.call("HMGET", partition.state,
  layout.STATE_HISTORY, layout.STATE_HISTORY_SINCE, layout.STATE_JOURNAL_LAST))
if held ~= history then
  -- This is no earlier than the creation of any session that the partition holds, even if the clock has been set back.
  since = math.max(partition.now, head.at, cutoffs.latest() + 1, (tonumber(since) or 0) + 1)
  redis.call("HSET", partition.state, layout.STATE_HISTORY, history, layout.STATE_HISTORY_SINCE, partition.int(since),
    layout.STATE_JOURNAL_COVERED, last or "0", layout.STATE_UNSETTLED_AT, held and partition.int(partition.now) or "0")
  redis.call("DEL", partition.base .. layout.REAPPLIED_KEY)
end
return { "ok" }
