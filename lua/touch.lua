#!lua flags=allow-oom
-- Confirms that a session may live on, and slides its idle deadline.
-- Inputs:
--   id    id
--   hash  string  of its token; empty to open it by id alone
--   mode  string  "check" never slides, "refresh" always, "slide" unless someone else just has
--   seen  time    when the session was last seen, as the caller read it
-- Reply:
--   record  string
-- Refusals: not_found, rate_limited.
-- Events: session.refreshed; session.revoked (unindexed, token_reuse).
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local log = require("log")
local allowance = require("allowance")
local sessions = require("sessions")

local id, hash, mode, seen = partition.inputs()

local raw, user = sessions.open(id, hash)
if not raw then
  return { "not_found" }
elseif mode == "check" or mode == "slide" and struct.unpack(layout.SEEN, raw, layout.SEEN_AT) ~= tonumber(seen) then
  return { "ok", raw }
elseif mode == "refresh" and allowance.is_counting then
  -- Rare: the partition is busy.
  if allowance.is_spent(id, user, "session.refreshed") then
    return { "rate_limited" }
  end
end

local numbers = record.numbers_after(raw, partition.now, 0)
if mode == "refresh" or record.has_flag(raw, layout.LOG_ACTIVITY) then
  log.append({ type = "session.refreshed", session = id, user = user, data = record.of_change(numbers, "") })
end
return { "ok", sessions.save(id, record.with_numbers(raw, numbers)) }
