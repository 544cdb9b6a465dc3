#!lua flags=allow-oom
-- Ends all of a user's sessions.
-- Inputs:
--   user    string
--   except  id        a session to keep
--   kept    duration  for which earlier authentications are refused
-- Reply:
--   revoked     int   live sessions
--   unreadable  bool  whether it left a record that it cannot read
--   deferred    []id  the sessions to pass to finish_revocation.lua
-- Events: session.revoked (admin), session.expired; user.revoked, if an operator is named and no session ends.
local layout = require("layout")
local partition = require("partition")
local revocations = require("revocations")
local journal = require("journal")
local log = require("log")
local not_before = require("not_before")

local user, except, kept = partition.inputs()

not_before.raise(user, partition.now, partition.now + kept)
if journal.is_after_failover() then -- Redis may have lost sessions of this user, and they may come back
  journal.add(layout.ITEM_REVOKE_USER, user, struct.pack(layout.TIME, partition.now) .. except)
end
local result = revocations.revoke_all(user, "admin", function(id) return id == except end)
local names_operator = partition.remark ~= "" and string.sub(partition.remark, 1, 1) ~= layout.OPERATOR_END
if result.revoked == 0 and names_operator then -- it still refuses remember-me cookies, and someone will ask why
  log.append({ type = "user.revoked", user = user })
end
return { "ok", result.revoked, result.unreadable, result.deferred }
