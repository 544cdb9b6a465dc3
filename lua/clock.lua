#!lua flags=no-writes
-- Reads the clock of the partition's node. Being fenced, it also shows that the slot is not moving.
-- Reply:
--   now  time
local partition = require("partition")

return { "ok", partition.now }
