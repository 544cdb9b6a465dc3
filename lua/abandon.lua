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

local state = redis.call("HMGET", partition.state,
  layout.STATE_HISTORY_SINCE, layout.STATE_JOURNAL_COVERED, layout.STATE_JOURNAL_LAST)
if tonumber(state[2]) < known then
  redis.call("HSET", partition.state, layout.STATE_ABANDONED_AT, partition.int(partition.now),
    layout.STATE_JOURNAL_LAST, partition.int(math.max(known, tonumber(state[3]) or 0)))
  cutoffs.raise(layout.REWIND_SCOPE, tonumber(state[1]))
end
return { "ok" }
