#!lua flags=allow-oom
-- Notes that a browser has presented the token of a new login. A spare session takes the place of the
-- first click's. If that one is in use too, they are two browsers, and the policy's limit applies.
-- Inputs:
--   id            id
--   hash          string  of its token
--   max_sessions  int     live sessions of its policy that the user may have
--   rejects       bool    at that limit, end this session and do not evict the oldest
-- Reply:
--   record  string
-- Refusals: not_found.
-- Events: session.refreshed, session.revoked (limit, unindexed), session.expired.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local log = require("log")
local endings = require("endings")
local sessions = require("sessions")
local limit = require("limit")
local clicks = require("clicks")

local id, hash, max_sessions, rejects = partition.inputs()

local raw, user = sessions.open(id, hash)
if not raw then
  return { "not_found" }
end
local presented = record.with_flags(raw, 0, layout.UNPRESENTED + layout.SPARE)
if record.has_flag(raw, layout.SPARE) then
  -- Rare
  local has_place = clicks.demote_first(id, user) or limit.make_room({
    user = user, policy = record.policy(raw), max = tonumber(max_sessions), evicts = rejects ~= "1",
  }, { id = id, raw = raw })
  if not has_place then
    endings.revoke(id, user, raw, "limit")
    return { "not_found" }
  end
  local numbers = record.numbers_after(presented, partition.now, 0)
  log.append({ type = "session.refreshed", session = id, user = user, data = record.of_change(numbers, "") })
  presented = record.with_numbers(raw, numbers)
end
return { "ok", sessions.save(id, presented) }
