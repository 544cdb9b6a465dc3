#!lua flags=allow-oom
-- Gives up on journal entries that Redis lost and nobody has applied again. Any session that is older than the
-- node's history may be among those that they ended, so all of those end.
-- Inputs:
--   known  int  the number of the newest entry that was lost
local layout = require("layout")
local partition = require("partition")
local cutoffs = require("cutoffs")

local known = partition.inputs()
known = tonumber(known)

local since, covered, last, abandoned_at = unpack(redis.call("HMGET", partition.state,
  layout.STATE_HISTORY_SINCE, layout.STATE_JOURNAL_COVERED, layout.STATE_JOURNAL_LAST, layout.STATE_ABANDONED_AT))
if tonumber(covered) < known then
  local is_first = (tonumber(abandoned_at) or 0) < tonumber(since) -- each process that knows of the loss comes here
  redis.call("HSET", partition.state,
    layout.STATE_ABANDONED_AT, is_first and partition.int(partition.now) or abandoned_at,
    layout.STATE_JOURNAL_LAST, partition.int(math.max(known, tonumber(last) or 0)))
  cutoffs.raise(layout.REWIND_SCOPE, tonumber(since))
end
return { "ok" }
