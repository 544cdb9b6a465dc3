#!lua
-- Merges a patch into a session's attributes, and may change its timeouts. swap_record.lua does the usual case faster.
-- Inputs:
--   id        id
--   hash      string  of its token, which also slides it; empty to open it by id alone
--   patch     string
-- Options:
--   versions      string  the acceptable versions, as ",1,2,"
--   idle          int     a new idle timeout, in seconds
--   absolute      int     a new absolute timeout, in seconds
--   passive       bool    do not slide it
--   marker        string  the name of a marker by which a repeat changes nothing
--   private       bool    keep its values out of events from now on
--   final_prefix  string  the attributes that its end event shows all the same
-- Reply:
--   record  string
-- Refusals: not_found, version_mismatch, too_many_keys, too_many_bytes, rate_limited.
-- Events: session.updated, session.expired; session.revoked (unindexed, token_reuse).
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local privacy = require("privacy")
local allowance = require("allowance")
local sessions = require("sessions")
local schedule = require("schedule")
local index = require("index")

local id, hash, patch = partition.inputs()
local options = partition.options(3)

-- Answer a repeat, or refuse the patch.
local raw, user = sessions.open(id, hash)
if not raw then
  return { "not_found" }
elseif options.marker and redis.call("EXISTS", partition.base .. options.marker) == 1 then
  return { "ok", raw }
end
local _, _, idle, absolute, version = struct.unpack(layout.NUMBERS, raw)
if options.versions and not string.find(options.versions, "," .. version .. ",", 1, true) then
  return { "version_mismatch" }
end
local new_idle = tonumber(options.idle) or idle
local shortens_idle = new_idle < idle
local only_shortens = shortens_idle and patch == ""
-- A browser's save that changes no value is only a sign of use, so it gets no version and no event.
local only_slides = options.marker and patch == "" and new_idle == idle
if allowance.is_counting and not only_slides and not only_shortens then
  -- Rare: the partition is busy.
  if allowance.is_spent(id, user) then
    return { "rate_limited" }
  end
end

-- Work out the new flags and numbers.
if options.private then
  raw = privacy.impose(raw, options.final_prefix)
end
local slides = hash ~= "" and not options.passive
local versions = only_slides and 0 or 1
local numbers = record.numbers_after(raw, slides and partition.now or nil, versions, options.idle, options.absolute)
local seconds_moved = (options.absolute or absolute) - absolute
local ends_sooner = shortens_idle or seconds_moved < 0

-- Store the session.
local patched, refusal
if only_slides then
  patched = sessions.save(id, record.with_numbers(raw, numbers))
else
  patched, refusal = sessions.patch(id, user, raw, numbers, patch, ends_sooner and "shortened" or nil)
end
if not patched then
  return { refusal }
elseif options.marker and not only_slides then
  redis.call("SET", partition.base .. options.marker, "1", "PX", layout.SAVED_TIME)
end

-- Let the index and the schedule follow a deadline that has moved.
if seconds_moved > 0 then
  index.keep_for(user, patched)
end
if ends_sooner then
  -- Rare
  schedule.shorten(id, user, patched, shortens_idle and options.idle or nil)
end
return { "ok", patched }
