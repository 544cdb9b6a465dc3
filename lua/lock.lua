#!lua flags=allow-oom
-- Ends all of a user's sessions and refuses new ones. A lock that would last longer stays as it is.
-- Inputs:
--   user      string
--   reason    string
--   duration  duration  0 for a lock that lasts until it is removed
--   kept      duration  for which earlier authentications are refused
-- Reply:
--   revoked  int  live sessions
-- Refusals: unreadable, after it has locked the user and ended all the sessions that it can read.
-- Events: session.revoked (locked), session.expired, user.locked.
local layout = require("layout")
local partition = require("partition")
local index = require("index")
local locks = require("locks")
local not_before = require("not_before")

local user, reason, duration, kept = partition.inputs()

local began, ends = partition.now, duration == "0" and 0 or partition.now + tonumber(duration)
local held, outlasted = locks.read(user), false
if held then
  local held_ends
  began, held_ends = struct.unpack(layout.TWO_TIMES, held)
  outlasted = ends ~= 0 and (held_ends == 0 or held_ends > ends)
  reason = reason ~= "" and reason or string.sub(held, layout.LOCK_REASON_AT)
end

local outcome, revoked = index.revoke_all(user, "locked")
locks.write(user, outlasted and held or struct.pack(layout.TWO_TIMES, began, ends) .. reason, not outlasted)
locks.note_change(user, true)
not_before.raise(user, partition.now, partition.now + kept)
return { outcome, revoked }
