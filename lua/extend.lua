#!lua flags=allow-oom
-- Keeps the alias or the marker of an import for longer, if it exists.
-- Inputs:
--   name      string    of its key
--   lifetime  duration  the least that it lasts from now
local partition = require("partition")

local name, lifetime = partition.inputs()

redis.call("PEXPIREAT", partition.base .. name, partition.int(partition.now + lifetime), "GT")
return { "ok" }
