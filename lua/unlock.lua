#!lua flags=allow-oom
-- Removes a user's lock, if there is one.
-- Inputs:
--   user  string
-- Events: user.unlocked.
local partition = require("partition")
local locks = require("locks")

local user = partition.inputs()

locks.remove(user)
locks.note_change(user, false)
return { "ok" }
