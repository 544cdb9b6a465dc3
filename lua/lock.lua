#!lua flags=allow-oom
-- Ends all of a user's sessions and refuses new ones. A lock that would last longer stays as it is.
-- Inputs:
--   user      string
--   reason    string
--   duration  duration  0 for a lock that lasts until it is removed
--   kept      duration  for which earlier authentications are refused
-- Reply:
--   revoked     int   live sessions
--   unreadable  bool  whether it left a record that it cannot read
--   deferred    []id  the sessions to pass to finish_revocation.lua
-- Events: session.revoked (locked), session.expired, user.locked.
local layout = require("layout")
local partition = require("partition")
local revocations = require("revocations")
local locks = require("locks")
local not_before = require("not_before")

local user, reason, duration, kept = partition.inputs()

local NO_END = 0

--- An existing lock keeps its start, and its reason unless a new one is given.
---@param existing string|false
---@return string lock
---@return boolean is_change
local function merge_with(existing)
  local ends = duration == "0" and NO_END or partition.now + tonumber(duration)
  if not existing then
    return struct.pack(layout.TWO_TIMES, partition.now, ends) .. reason, true
  end
  local began, existing_ends = struct.unpack(layout.TWO_TIMES, existing)
  if ends ~= NO_END and (existing_ends == NO_END or existing_ends > ends) then
    return existing, false
  end
  local merged_reason = reason ~= "" and reason or string.sub(existing, layout.LOCK_REASON_AT)
  return struct.pack(layout.TWO_TIMES, began, ends) .. merged_reason, true
end

local lock, is_change = merge_with(locks.read(user))
local result = revocations.revoke_all(user, "locked")
locks.write(user, lock, is_change)
locks.note_change(user, true)
not_before.raise(user, partition.now, partition.now + kept)
return { "ok", result.revoked, result.unreadable, result.deferred }
