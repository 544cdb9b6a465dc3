#!lua flags=allow-oom
-- Adapts a subscription's position to the caller's realm, after the subscription has changed to that realm.
-- Any unread event may be that realm's, so its backlog and loss can be too high until it has caught up.
-- A batch that is out will be delivered again.
-- Inputs:
--   field  string  of the state
local layout = require("layout")
local partition = require("partition")
local head = require("head")
local counts = require("counts")

local field = partition.inputs()

local position = string.match(redis.call("HGET", partition.state, field) or "", layout.PLACE)
if position then
  local id = counts.split(position)
  local unread = head.sequence - select(2, head.split(id))
  local passed = math.max(counts.callers(layout.STATE_REALM_APPENDED, head.sequence) - unread, 0)
  redis.call("HSET", partition.state, field, counts.position(id, passed))
end
return { "ok" }
