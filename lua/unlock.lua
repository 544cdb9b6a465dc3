#!lua flags=allow-oom
-- Removes a user's lock, if there is one.
-- Inputs:
--   user  string
-- Events: user.unlocked.
local partition = require("partition")
local locks = require("locks")

local user = partition.inputs()

locks.remove(user)
locks.claim_change(user)
return { "ok" }
