#!lua flags=allow-oom
-- Runs every command that the other scripts use, on one scratch key that it removes again.
-- Key: the scratch key.
-- Reply:
--   refused  string  the first command that Redis refused, if any
--   why      string  Redis's words
local key = KEYS[1]

local LATER = "9999999999999"
-- DEL comes first: if it is refused, nothing has been written yet.
local COMMANDS = {
  { "DEL", key }, { "TIME" },
  { "SET", key, "a", "PXAT", LATER }, { "GET", key }, { "GETRANGE", key, "0", "0" }, { "EXISTS", key },
  { "SETRANGE", key, "0", "b" }, { "RENAME", key, key },
  { "PEXPIRE", key, "1000" }, { "PEXPIREAT", key, LATER, "GT" }, { "PEXPIRETIME", key }, { "DEL", key },
  { "HSET", key, "a", "1" }, { "HSETNX", key, "a", "1" }, { "HINCRBY", key, "a", "1" },
  { "HGET", key, "a" }, { "HMGET", key, "a" }, { "HGETALL", key }, { "HDEL", key, "a" },
  { "ZADD", key, "1", "a" }, { "ZCARD", key }, { "ZSCORE", key, "a" }, { "ZRANGE", key, "0", "1", "BYSCORE" },
  { "ZRANK", key, "a" }, { "ZRANDMEMBER", key, "1" }, { "ZREMRANGEBYSCORE", key, "0", "0" }, { "ZREM", key, "a" },
  { "XADD", key, "1-1", "a", "b" }, { "XLEN", key }, { "XRANGE", key, "(0-0", "+" }, { "XREVRANGE", key, "+", "-" },
  { "XTRIM", key, "MINID", "2" }, { "UNLINK", key },
}

for i, command in ipairs(COMMANDS) do
  local reply = redis.pcall(unpack(command))
  if type(reply) == "table" and reply.err then
    if i > 1 then
      redis.call("DEL", key)
    end
    return { "ok", command[1], reply.err }
  end
end
return { "ok" }
