#!lua flags=allow-oom
-- Gives a subscription of the caller's realm its position in this partition, unless it has one.
-- Inputs:
--   field  string  of the state
--   from   string  "now", "oldest" (what the log holds) or "start" (what it has dropped counts as lost)
local layout = require("layout")
local partition = require("partition")
local head = require("head")
local counts = require("counts")

local field, from = partition.inputs()

local position = "0-0"
local oldest = from == "oldest" and redis.call("XRANGE", partition.log, "-", "+", "COUNT", "1")[1]
if oldest then
  local at, sequence = head.split(oldest[1])
  position = counts.position(string.format("%d-%d", at, sequence - 1),
    counts.callers(layout.STATE_REALM_DROPPED, sequence - 1))
elseif from ~= "start" then
  position = counts.position(head.id, counts.callers(layout.STATE_REALM_APPENDED, head.sequence))
end
redis.call("HSETNX", partition.state, field, position)
return { "ok" }
