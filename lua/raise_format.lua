#!lua flags=allow-oom
-- Raises the store's format to today's, if it is lower, and notes when.
-- Key: the meta.
local layout = require("layout")

local stored = tonumber(redis.call("HGET", KEYS[1], layout.META_FORMAT) or "")
if stored and stored < layout.FORMAT_VERSION then
  local time = redis.call("TIME")
  local now = string.format("%d", time[1] * 1000 + time[2] / 1000)
  redis.call("HSET", KEYS[1], layout.META_FORMAT, layout.FORMAT_VERSION, layout.META_RAISED_AT, now)
end
return { "ok" }
