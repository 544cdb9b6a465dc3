#!lua
-- Adds a session that is about to be made to the set of those that rest on a provider's session.
-- Inputs:
--   name      string    of the set
--   member    string    the session's id, followed by its user
--   lifetime  duration  for which the session can last
local partition = require("partition")

local name, member, lifetime = partition.inputs()

local key = partition.base .. name
redis.call("ZREMRANGEBYSCORE", key, "-inf", partition.int(partition.now))
redis.call("ZADD", key, "GT", partition.int(partition.now + lifetime), member)
redis.call("PEXPIREAT", key, redis.call("ZRANGE", key, "-1", "-1", "WITHSCORES")[2])
return { "ok" }
