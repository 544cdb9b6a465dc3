#!lua flags=allow-oom
-- Removes a user's lock, if there is one.
-- Inputs:
--   user      string
--   expected  string  unless empty, a condition: the lock as it is stored
-- Refusals: stale.
-- Events: user.unlocked.
local partition = require("partition")
local locks = require("locks")

local user, expected = partition.inputs()

if expected ~= "" and (locks.read(user) or expected) ~= expected then
  return { "stale" }
end
locks.remove(user)
locks.note_change(user, false)
return { "ok" }
