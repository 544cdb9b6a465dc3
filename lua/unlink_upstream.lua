#!lua flags=allow-oom
-- Takes a session off the set of those that rest on a provider's session.
-- Inputs:
--   name    string  of the set
--   member  string  the session's id, followed by its user
local partition = require("partition")

local name, member = partition.inputs()

redis.call("ZREM", partition.base .. name, member)
return { "ok" }
