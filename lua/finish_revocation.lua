#!lua flags=allow-oom
-- Writes the events that a large revocation has deferred, unless the janitor has done so.
-- Inputs:
--   user  string
--   ids   []id    at most ENDINGS_PER_SCRIPT
-- Events: session.revoked, session.expired.
local layout = require("layout")
local partition = require("partition")
local endings = require("endings")
local keys = require("keys")

local user = partition.inputs()
local ids = { unpack(ARGV, 3) }

local index_key, events = keys.of_user(layout.INDEX_KEY, user), {}
for _, id in ipairs(ids) do
  local lacks_event = redis.call("ZSCORE", index_key, id)
  if lacks_event and redis.call("EXISTS", partition.base .. layout.RECORD_KEY .. id) == 0 then
    events[#events + 1] = endings.expired(id, user, nil, "request")
  end
end
endings.write(events)
return { "ok" }
