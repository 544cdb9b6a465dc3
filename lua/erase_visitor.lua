#!lua flags=allow-oom
-- Erases a visitor's session that an erased user's session had replaced.
-- Inputs:
--   id         id
--   successor  id
local partition = require("partition")
local erased = require("erased")

local id, successor = partition.inputs()

erased.visitor(id, successor)
return { "ok" }
