#!lua
-- Notes that a user is about to get a session that rests on a provider's session.
-- Inputs:
--   name      string    of the set of such users
--   user      string
--   lifetime  duration  for which the session can last
local partition = require("partition")

local name, user, lifetime = partition.inputs()

local key = partition.base .. name
redis.call("ZREMRANGEBYSCORE", key, "-inf", partition.int(partition.now))
redis.call("ZADD", key, "GT", partition.int(partition.now + lifetime), user)
redis.call("PEXPIREAT", key, redis.call("ZRANGE", key, "-1", "-1", "WITHSCORES")[2])
return { "ok" }
