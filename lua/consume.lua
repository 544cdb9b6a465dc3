#!lua flags=allow-oom
-- Brings the schedule up to date with a stretch of the log, which the caller has read. It does so
-- only if the janitor's position is still where that stretch begins, so any number may run it.
-- Inputs:
--   from       string    the position at which the stretch begins
--   to         string    the position at which it ends
--   gap        bool      whether events were dropped before it
--   created    int       how many sessions it created
--   shortened  int       how many timeouts it shortened
--   items      []string  a deadline and a member of the schedule for each of those, then a member for each ending
-- Refusals: stale.
local layout = require("layout")
local partition = require("partition")
local head = require("head")
local schedule = require("schedule")

local from, to, gap, created, shortened = partition.inputs()
local items = { unpack(ARGV, 7) }

--- Arms the new sessions with their first deadlines. The sweep arms a session again if it has slid since.
---@param scored string[] deadlines and members by turns
local function arm_created(scored)
  local record_keys = {}
  for i = 1, #scored / 2 do
    record_keys[i] = partition.base .. layout.RECORD_KEY .. string.sub(scored[2 * i], 1, layout.ID_BYTES)
  end
  if redis.call("EXISTS", unpack(record_keys)) < #record_keys then
    for i, key in ipairs(record_keys) do
      if redis.call("EXISTS", key) == 0 then
        scored[2 * i - 1] = schedule.IN_DOUBT
      end
    end
  end
  redis.call("ZADD", partition.schedule, unpack(scored))
end

local _, to_sequence = head.split(to)
if schedule.position() ~= from or to_sequence > head.sequence then -- the second follows a failover
  return { "stale" }
end
if gap == "1" or from == "0-0" then -- a log is also read from its start after Redis has lost the state
  schedule.drop_in_doubt() -- the scan finds any that had no end event
end

local last_created = 2 * created
local last_shortened = last_created + 2 * shortened
if last_created > 0 then
  arm_created({ unpack(items, 1, last_created) })
end
if last_shortened > last_created then
  redis.call("ZADD", partition.schedule, "XX", "LT", unpack(items, last_created + 1, last_shortened))
end
if #items > last_shortened then
  redis.call("ZREM", partition.schedule, unpack(items, last_shortened + 1))
end
schedule.summarise(to)
return { "ok" }
