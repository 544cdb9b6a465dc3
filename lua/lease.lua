#!lua flags=allow-oom
-- Lets one process at a time do a piece of work, and tells the others how that is going.
-- Inputs:
--   name    string    of the lease
--   holder  string    a random name of the attempt, so that a repeat gets the same answer
--   hold    duration  from now, after which another attempt may take the lease
--   kept    duration  from now, after which the work is forgotten
--   failed  bool      the holder's attempt has failed
-- Reply:
--   granted   bool  the lease is this attempt's
--   failed    bool  some attempt has failed
--   lapsed    bool  the attempt has taken the lease from one that has not said how it ended
--   first_at  time  when the first attempt began
--   now       time
local partition = require("partition")

local name, holder, hold, kept, failed = partition.inputs()

local key, now = partition.base .. name, partition.now
local lease = redis.call("HMGET", key, "holder", "until", "first_at", "failed", "ended")
local first_at, has_failed = tonumber(lease[3]) or now, lease[4] == "1"
local granted = lease[1] == holder or now >= (tonumber(lease[2]) or 0)
local lapsed = granted and lease[1] ~= holder and lease[5] == "0"
if granted then
  has_failed = has_failed or failed == "1"
  redis.call("HSET", key, "holder", holder, "until", partition.int(now + hold),
    "first_at", partition.int(first_at), "failed", has_failed and "1" or "0", "ended", failed == "1" and "1" or "0")
  redis.call("PEXPIRE", key, kept)
end
return { "ok", granted, has_failed, lapsed, first_at, now }
