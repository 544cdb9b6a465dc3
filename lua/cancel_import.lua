#!lua flags=allow-oom
-- Leaves the marker of an import whose session may not exist yet, so that create.lua never makes it.
-- Inputs:
--   marker      string  its name
--   id          id      that the import has claimed
--   kept_until  time
local partition = require("partition")
local markers = require("markers")

local marker, id, kept_until = partition.inputs()

markers.bar_import(marker, id, tonumber(kept_until))
return { "ok" }
