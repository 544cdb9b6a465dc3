#!lua
-- Claims the alias of a foreign token for a session that has yet to be made. An alias that exists
-- stays as it is. It lasts until that session's absolute deadline.
-- Inputs:
--   name      string    of the alias
--   claim     string    the session's id and a digest of its user
--   created   time      when the session began in the other system; 0 for now
--   lifetime  duration  its absolute timeout
-- Reply:
--   alias  string  this claim or an earlier one
-- Refusals: in_future, too_old.
local layout = require("layout")
local partition = require("partition")

local name, claim, created, lifetime = partition.inputs()

local key = partition.base .. name
local alias = redis.call("GET", key)
if tonumber(created) > partition.now + layout.CLOCK_SKEW then
  return { "in_future" }
elseif alias then
  return { "ok", alias }
end

local began = created == "0" and partition.now or math.min(created, partition.now)
if began + lifetime <= partition.now then
  return { "too_old" }
end
alias = claim .. struct.pack(layout.TWO_TIMES, began, began + lifetime)
redis.call("SET", key, alias, "PXAT", partition.int(began + lifetime))
return { "ok", alias }
