#!lua flags=allow-oom
-- Reaps those of the given sessions that have expired. A notification is only a hint: the
-- session may have slid or ended since.
-- Inputs:
--   ids  []id
-- Reply:
--   delays  []duration  for each session reaped, how long after its deadline
-- Events: session.expired.
local partition = require("partition")
local record = require("record")
local records = require("records")
local endings = require("endings")

local ids = { partition.inputs() }

local seen, events, delays = {}, {}, {}
for _, id in ipairs(ids) do
  local raw = not seen[id] and records.try_read(id)
  local delay = raw and partition.now - record.deadline(raw)
  if raw and delay >= 0 then
    local user = record.user_and_secrets(raw)
    events[#events + 1] = endings.expired(id, user, raw, "notification")
    delays[#delays + 1] = delay
  end
  seen[id] = true
end
endings.write(events)
return { "ok", delays }
