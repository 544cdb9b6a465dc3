#!lua
-- Adds a session that is about to be made to the link of its provider's session, its label or its impersonator.
-- Inputs:
--   name      string    of the link
--   member    string    the session's id, followed by its user
--   lifetime  duration  for which the session can last
--   durable   bool      whether a failover must not lose it
local partition = require("partition")
local links = require("links")

local name, member, lifetime, durable = partition.inputs()

links.add(name, member, partition.now + lifetime, durable == "1")
return { "ok" }
