#!lua flags=allow-oom
-- Drops some of the events that are past their retention, or that do not fit.
-- Inputs:
--   size     int       the bytes that may stay
--   min_age  duration  below which an event stays, even if it does not fit
-- Reply:
--   finished  bool
--   size      int       the bytes that are left
--   reach     duration  the age of the oldest event that is left
local partition = require("partition")
local head = require("head")
local retention = require("retention")

local size, min_age = partition.inputs()

local finished, bytes_left = retention.trim(tonumber(size), tonumber(min_age))
local reach = head.first_at > 0 and partition.now - head.first_at or 0
return { "ok", finished, bytes_left, reach }
