#!lua flags=allow-oom
-- Leases a subscription's next batch, of the caller's realm.
-- With one batch at a time in a partition, a user's events stay in order among any number of pullers.
-- Inputs:
--   field   string    of the state, which holds the subscription's position and lease
--   types   string    the wanted types, as ",a,b,"; empty for all
--   count   int       events to return at most
--   bytes   int       of events that are enough
--   lease_id  string    the name under which the batch is leased
--   lease   duration
-- Reply:
--   entries  [][]string
--   reached  string      the position to which an ack moves the subscription
--   lost     int         the realm's events that were dropped before they were read
--   at_end   bool
-- Refusals: busy.
local layout = require("layout")
local partition = require("partition")
local realms = require("realms")
local head = require("head")
local counts = require("counts")
local reader = require("reader")

local field, types, count, bytes, lease_id, lease = partition.inputs()

local position, holder, leased_until = string.match(redis.call("HGET", partition.state, field) or "", layout.PLACE)
local left = (tonumber(leased_until) or 0) - partition.now
-- A puller's lease that is longer than any lease was taken before the clock was set back.
if not position or left > 0 and (holder == layout.PAUSED or left <= 2 * lease) then
  return { "busy" }
end

local start, passed = counts.split(position)
local realm_events = 0 -- how many events of the realm it has read
local ordinals = {} -- that count at each event that it returns
local entries, reached, lost = reader.read(start, tonumber(count), tonumber(bytes), function(fields)
  if not realms.is_callers(fields[layout.ENTRY_USER]) then
    return false
  end
  realm_events = realm_events + 1
  local wanted = types == "" or string.find(types, "," .. fields[layout.ENTRY_TYPE] .. ",", 1, true)
  ordinals[#ordinals + 1] = wanted and realm_events or nil
  return wanted
end)
if lost > 0 then
  local dropped = select(2, head.split(start)) + lost
  -- What someone else has trimmed from the stream was not counted by realm, so it may be any realm's.
  if dropped == tonumber(redis.call("HGET", partition.state, layout.STATE_DROPPED)) then
    lost = math.min(lost, counts.callers(layout.STATE_REALM_DROPPED, dropped) - passed)
  end
end
lost = math.max(lost, 0)

for i, entry in ipairs(reader.values(entries)) do
  entry[1] = counts.position(entry[1], passed + lost + ordinals[i])
end
local at_end = reached == head.id
reached = counts.position(reached,
  at_end and counts.callers(layout.STATE_REALM_APPENDED, head.sequence) or passed + lost + realm_events)
local nothing_to_ack = #entries == 0 and lost == 0
redis.call("HSET", partition.state, field,
  nothing_to_ack and reached or string.format(layout.LEASED_PLACE, position, lease_id, partition.now + lease))
return { "ok", entries, reached, lost, at_end }
