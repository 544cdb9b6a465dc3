#!lua flags=allow-oom
-- Ends all of a user's sessions.
-- Inputs:
--   user    string
--   except  id        a session to keep
--   kept    duration  for which earlier authentications are refused
-- Reply:
--   revoked  int  live sessions
-- Refusals: unreadable, after it has ended all the sessions that it can read.
-- Events: session.revoked (admin), session.expired.
local partition = require("partition")
local index = require("index")
local layout = require("layout")
local journal = require("journal")
local not_before = require("not_before")

local user, except, kept = partition.inputs()

not_before.raise(user, partition.now, partition.now + kept)
if journal.is_after_failover() then
  journal.add(layout.ITEM_REVOKE_USER, user, struct.pack(layout.TIME, partition.now) .. except)
end
return { index.revoke_all(user, "admin", function(id) return id == except end) }
