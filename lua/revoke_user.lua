#!lua flags=allow-oom
-- Ends all of a user's sessions.
-- Inputs:
--   user    string
--   except  id      a session to keep
-- Reply:
--   revoked  int  live sessions
-- Refusals: unreadable, after it has ended all the sessions that it can read.
-- Events: session.revoked (admin), session.expired.
local partition = require("partition")
local index = require("index")

local user, except = partition.inputs()

return { index.revoke_all(user, "admin", function(id) return id == except end) }
