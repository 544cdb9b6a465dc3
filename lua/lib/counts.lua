-- How many of the log's events belong to each realm, so that a subscription counts only its own.
-- The state counts what was appended and what was dropped: for each realm but the default one, and under
-- ALL_REALMS for those realms together. The default realm has the rest, and so costs nothing to count.
local layout = require("layout")
local partition = require("partition")

local counts = {}

---@param counter string layout.STATE_REALM_APPENDED or layout.STATE_REALM_DROPPED
---@param realm string
---@param events integer
function counts.add(counter, realm, events)
  if realm ~= "" and events > 0 then
    redis.call("HINCRBY", partition.state, counter .. realm, events)
    redis.call("HINCRBY", partition.state, counter .. layout.ALL_REALMS, events)
  end
end

---@param counter string
---@param realm string
---@return integer
local function read(counter, realm)
  return tonumber(redis.call("HGET", partition.state, counter .. realm)) or 0
end

--- The part of a counter that belongs to the caller's realm.
---@param counter string
---@param total integer over all realms
---@return integer
function counts.callers(counter, total)
  if partition.realm == layout.ALL_REALMS then
    return total
  end
  return partition.realm == "" and total - read(counter, layout.ALL_REALMS) or read(counter, partition.realm)
end

--- A subscription's position: an entry's id and then, unless there are none, the number of other realms'
--- events up to there.
---@param id string
---@param realm_events integer the events of the subscription's realm up to there
---@return string
function counts.position(id, realm_events)
  local foreign = string.match(id, "%d+$") - realm_events
  return foreign > 0 and string.format("%s-%d", id, foreign) or id
end

--- The reverse of counts.position.
---@param position string
---@return string id
---@return integer realm_events
function counts.split(position)
  local id, sequence, foreign = string.match(position, "^(%d+%-(%d+))%-?(%d*)$")
  return id, sequence - (tonumber(foreign) or 0)
end

return counts
