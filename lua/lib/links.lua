-- A link lists sessions of any partition, each with the time until which it can last.
local layout = require("layout")
local partition = require("partition")
local journal = require("journal")

local links = {}

---@param name string of the link
---@param member string a session's id, followed by its user
---@param kept_until integer
---@param is_durable boolean whether a failover must not lose it
function links.add(name, member, kept_until, is_durable)
  local key = partition.base .. name
  redis.call("ZREMRANGEBYSCORE", key, "-inf", partition.int(partition.now))
  redis.call("ZADD", key, "GT", partition.int(kept_until), member)
  redis.call("PEXPIREAT", key, redis.call("ZRANGE", key, "-1", "-1", "WITHSCORES")[2])
  if is_durable then
    journal.add(layout.ITEM_LINK, name, struct.pack(layout.TIME, kept_until) .. member)
  end
end

return links
