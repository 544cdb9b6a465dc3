#!lua flags=allow-oom
-- Ends a subscription's lease. It never creates the field, so a late ack cannot revive a deleted
-- subscription.
-- Inputs:
--   field     string    of the state, which holds the subscription's position and lease
--   lease_id    string    which must still hold the lease
--   position  string    to move to; empty to stay
--   pause     duration  for which to keep pullers away
-- Refusals: stale.
local layout = require("layout")
local partition = require("partition")

local field, lease_id, position, pause = partition.inputs()

local from, holder, leased_until = string.match(redis.call("HGET", partition.state, field) or "", layout.PLACE)
if holder ~= lease_id or partition.now >= (tonumber(leased_until) or 0) then
  return { "stale" }
end

local place = position ~= "" and position or from
if pause ~= "0" then
  place = string.format(layout.LEASED_PLACE, place, layout.PAUSED, partition.now + pause)
end
redis.call("HSET", partition.state, field, place)
return { "ok" }
