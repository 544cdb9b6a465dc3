#!lua flags=allow-oom
-- Changes the partition's stamp. Each process watches the stamp of one partition on each node, and
-- reads all of that node's cutoffs again when it changes.
-- Inputs:
--   stamp  string  random
local layout = require("layout")
local partition = require("partition")

local stamp = partition.inputs()

redis.call("HSET", partition.state, layout.STATE_STAMP, stamp)
return { "ok" }
