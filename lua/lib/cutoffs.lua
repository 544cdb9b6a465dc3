-- A cutoff ends, in one write, every session of a partition that was created up to a time.
-- The state lists them as "<scope>=<time> ". internal/store/format/journal.go names the scopes.
local layout = require("layout")
local partition = require("partition")
local journal = require("journal")

local cutoffs = {}

local function each()
  return string.gmatch(redis.call("HGET", partition.state, layout.STATE_CUTOFFS) or "", "(%S+)=(%d+)")
end

--- The latest of all scopes' cutoffs, or 0.
---@return integer time
function cutoffs.latest()
  local latest = 0
  for _, time in each() do
    latest = math.max(latest, tonumber(time))
  end
  return latest
end

--- Sets a scope's cutoff, unless it has a later one.
---@param scope string
---@param time integer
function cutoffs.raise(scope, time)
  local list = {}
  for other_scope, other_time in each() do
    if other_scope == scope then
      time = math.max(time, tonumber(other_time))
    else
      list[#list + 1] = other_scope .. "=" .. other_time .. " "
    end
  end
  list[#list + 1] = scope .. "=" .. partition.int(time) .. " "
  redis.call("HSET", partition.state, layout.STATE_CUTOFFS, table.concat(list))
  journal.add(layout.ITEM_CUTOFF, scope, partition.int(time))
end

return cutoffs
