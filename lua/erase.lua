#!lua flags=allow-oom
-- Ends all of a user's sessions and erases the user. If it has to defer end events, it erases nothing yet:
-- the caller has those written, and runs it again.
-- Inputs:
--   user  string
--   kept  duration  for which earlier authentications are refused
-- Reply:
--   revoked     int   live sessions
--   unreadable  bool  whether it left a record that it cannot read
--   deferred    []id  the sessions to pass to finish_revocation.lua
-- Events: session.revoked (admin), session.expired, user.erased.
local partition = require("partition")
local revocations = require("revocations")
local not_before = require("not_before")
local erased = require("erased")

local user, kept = partition.inputs()

not_before.raise(user, partition.now, partition.now + kept)
local result = revocations.revoke_all(user, "admin")
if #result.deferred == 0 then
  erased.user(user)
end
return { "ok", result.revoked, result.unreadable, result.deferred }
