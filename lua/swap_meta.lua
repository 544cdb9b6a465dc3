#!lua flags=allow-oom
-- Changes one field of the store's meta, unless someone else has changed it first.
-- Key: the meta.
-- Inputs:
--   field     string
--   old       string  what it must hold; empty if it must be absent
--   new       string  empty to remove it
--   deadline  time    from which it is too late, because the caller has stopped waiting
-- Refusals: stale, late.
local field, old, new, deadline = unpack(ARGV)

local time = redis.call("TIME")
if time[1] * 1000 + time[2] / 1000 >= tonumber(deadline) then
  return { "late" }
elseif (redis.call("HGET", KEYS[1], field) or "") ~= old then
  return { "stale" }
elseif new == "" then
  redis.call("HDEL", KEYS[1], field)
else
  redis.call("HSET", KEYS[1], field, new)
end
return { "ok" }
