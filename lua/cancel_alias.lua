#!lua flags=allow-oom
-- Claims the alias of a foreign token for nobody, unless an import has claimed it.
-- Like every ending, it runs when memory is full.
-- Inputs:
--   name      string    of the alias
--   claim     string    as for claim.lua
--   lifetime  duration  the least that the alias lasts from now
-- Reply:
--   alias  string  this claim or an earlier one
local layout = require("layout")
local partition = require("partition")
local journal = require("journal")

local name, claim, lifetime = partition.inputs()

local key = partition.base .. name
local alias = redis.call("GET", key)
if alias then
  redis.call("PEXPIREAT", key, partition.int(partition.now + lifetime), "GT")
else
  alias = claim .. struct.pack(layout.TWO_TIMES, partition.now, partition.now + lifetime)
  redis.call("SET", key, alias, "PX", lifetime)
end
journal.add(layout.ITEM_ALIAS, name, struct.pack(layout.TIME, redis.call("PEXPIRETIME", key)) .. alias)
return { "ok", alias }
