#!lua flags=allow-oom
-- Ends every session that the partition holds now, in one realm or in all. Their records stay until they are reaped.
-- Inputs:
--   scope  string  a realm's name, or "*"
local partition = require("partition")
local head = require("head")
local cutoffs = require("cutoffs")

local scope = partition.inputs()

-- If the clock has been set back, a session's creation time can be as late as the last event, or just after a cutoff.
cutoffs.raise(scope, math.max(partition.now, head.at, cutoffs.latest() + 1))
return { "ok" }
