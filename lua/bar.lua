#!lua flags=allow-oom
-- Records that a provider's session has been ended, so that no earlier authentication makes a new login.
-- Inputs:
--   name  string    stands in the place of a user
--   time  time
--   kept  duration
local partition = require("partition")
local not_before = require("not_before")

local name, time, kept = partition.inputs()

not_before.raise(name, tonumber(time), partition.now + kept)
return { "ok" }
