#!lua
-- Stores a patch that the caller has merged itself, if the session is still live and exactly as the caller read it.
-- That takes Redis much less time than patch.lua, which takes any session and any patch.
-- Inputs:
--   id            id
--   user          string
--   index_key     string  of its user; empty if the session is anonymous
--   read          string  the record, as the caller read it
--   patched       string  the record to store
--   event         string  the data of its event
--   timer_until   time
--   record_until  time
--   index_until   time    0 unless the absolute deadline has moved out
--   marker_key    string  of a marker by which a repeat changes nothing; may be empty
-- Refusals: stale, which leaves the case to patch.lua; rate_limited.
-- Events: session.updated.
local layout = require("layout")
local partition = require("partition")
local log = require("log")
local allowance = require("allowance")

local id, user, index_key, read, patched, event, timer_until, record_until, index_until, marker_key = partition.inputs()

local record_key, timer_key = partition.base .. layout.RECORD_KEY .. id, partition.base .. layout.TIMER_KEY .. id
local is_unchanged = redis.pcall("GET", record_key) == read
local is_live = redis.call("EXISTS", timer_key) == 1
local is_indexed = index_key == "" or redis.call("ZRANK", index_key, id)
local is_repeat = marker_key ~= "" and redis.call("EXISTS", marker_key) == 1
if not is_unchanged or not is_live or not is_indexed or is_repeat then
  return { "stale" }
elseif allowance.is_counting then
  -- Rare: the partition is busy.
  if allowance.is_spent(id, user) then
    return { "rate_limited" }
  end
end

log.append({ type = "session.updated", session = id, user = user, data = event })
redis.call("SET", record_key, patched, "PXAT", record_until)
redis.call("PEXPIREAT", timer_key, timer_until)
if index_until ~= "0" and index_key ~= "" then
  redis.call("PEXPIREAT", index_key, index_until, "GT")
end
if marker_key ~= "" then
  redis.call("SET", marker_key, "1", "PX", layout.SAVED_TIME)
end
return { "ok" }
