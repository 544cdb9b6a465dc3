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
-- Reply:
--   head  string  the position of the log's newest event
--   due   time    the next deadline: -1 if there is none, 0 if a session is in doubt
-- Refusals: stale.
local layout = require("layout")
local partition = require("partition")
local head = require("head")
local schedule = require("schedule")

local from, to, gap, created, shortened = partition.inputs()
local items = { unpack(ARGV, 7) }

local shortened_at = 1 + 2 * created
local ended_at = shortened_at + 2 * shortened
if schedule.position() ~= from or select(2, head.split(to)) > head.sequence then -- as after a failover
  return { "stale" }
end

if gap == "1" or from == "0-0" then -- a log is also read from its start after Redis has lost the state
  schedule.drop_in_doubt() -- the scan finds any that had no end event
end
if shortened_at > 1 then
  local keys = {}
  for i = 2, shortened_at, 2 do
    keys[#keys + 1] = partition.base .. layout.RECORD_KEY .. string.sub(items[i], 1, layout.ID_BYTES)
  end
  if redis.call("EXISTS", unpack(keys)) < #keys then
    for i, key in ipairs(keys) do
      items[2 * i - 1] = redis.call("EXISTS", key) == 1 and items[2 * i - 1] or schedule.IN_DOUBT
    end
  end
  -- The deadline at creation is enough: the sweep arms again a session that has slid since.
  redis.call("ZADD", partition.schedule, unpack(items, 1, shortened_at - 1))
end
if ended_at > shortened_at then
  redis.call("ZADD", partition.schedule, "XX", "LT", unpack(items, shortened_at, ended_at - 1))
end
if #items >= ended_at then
  redis.call("ZREM", partition.schedule, unpack(items, ended_at))
end

return { "ok", head.id, schedule.summarise(to) }
