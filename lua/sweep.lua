#!lua flags=allow-oom
-- Reaps sessions whose scheduled deadline has come, and arms again those that have slid.
-- Inputs:
--   count  int  sessions to look at, at most
--   bytes  int  of records to read at most
-- Reply:
--   delays  []duration  for each session reaped, how long after its deadline; -1 if it was lost
-- Events: session.expired; session.revoked, if a revocation has deferred it.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local head = require("head")
local endings = require("endings")
local schedule = require("schedule")

local LOOK_AGAIN = 60000 -- at a record that cannot be read, and so has no known deadline
local LOST = -1

local count, bytes = partition.inputs()
bytes = tonumber(bytes)

-- A session in doubt may have a logout further on in the log. Reaping it before the log has been
-- read to its end would give it a second end event.
local position = schedule.position()
local from = (position == head.id and "" or "(") .. schedule.IN_DOUBT
local due = redis.call("ZRANGE", partition.schedule, from, partition.int(partition.now), "BYSCORE", "LIMIT", "0", count)

local events, delays = {}, {}
for _, member in ipairs(due) do
  local id, user = string.sub(member, 1, layout.ID_BYTES), string.sub(member, layout.ID_BYTES + 1)
  local raw, unreadable = records.try_read(id)
  local deadline = raw and record.deadline(raw)
  if unreadable then
    schedule.arm(id, user, partition.now + LOOK_AGAIN)
  elseif raw and partition.now < deadline then
    schedule.arm(id, user, deadline)
  else
    local event = endings.expired(id, user, raw, "sweep")
    events[#events + 1] = event
    if event.was_deferred then
      raw = event.data
    else
      delays[#delays + 1] = raw and partition.now - deadline or LOST
    end
  end
  bytes = bytes - #(raw or "")
  if bytes <= 0 then
    break
  end
end

endings.write(events)
schedule.summarise(position)
return { "ok", delays }
