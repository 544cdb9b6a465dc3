#!lua flags=allow-oom
-- Slides a session that the caller has just read and checked, for a third of what touch.lua costs Redis.
-- The caller works out every value, from the time of its read. This only makes sure that the
-- session is still live, indexed and as it was read: any change, a rotation too, shows in its header.
-- Inputs:
--   id            id
--   index_key     string  of its user; empty if the session is anonymous
--   header        string  the start of the record, as the caller read it
--   slid          string  its numbers, with the new time
--   timer_until   time
--   record_until  time
-- Refusals: stale, which leaves the case to touch.lua.
local layout = require("layout")
local partition = require("partition")

local id, index_key, header, slid, timer_until, record_until = unpack(ARGV, 2)

local key = partition.base .. layout.RECORD_KEY .. id
local is_unchanged = redis.call("GETRANGE", key, "0", layout.LAST_HEADER_OFFSET) == header
local is_indexed = index_key == "" or redis.call("ZRANK", index_key, id)
if not is_unchanged or not is_indexed then
  return { "stale" }
end
-- The timer exists only until the deadline, so moving it also shows that the session is live.
if redis.call("PEXPIREAT", partition.base .. layout.TIMER_KEY .. id, timer_until) == 0 then
  return { "stale" }
end
redis.call("SETRANGE", key, "0", slid)
redis.call("PEXPIREAT", key, record_until)
return { "ok" }
