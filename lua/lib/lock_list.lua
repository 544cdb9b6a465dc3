-- The locks of each realm in the partition, so that listing them needs no scan. Two sorted sets have the same members,
-- each a lock's start followed by its user. One sorts them by that text. The other scores them by their end,
-- because a timed lock's key expires without running any script.
local layout = require("layout")
local partition = require("partition")
local keys = require("keys")

local lock_list = {}

local NEVER = "9999999999999"
local MAX_PRUNED = 256

---@param realm string
---@return string by_start
---@return string by_end
function lock_list.keys(realm)
  return partition.base .. layout.LOCK_LIST_KEY .. realm, partition.base .. layout.LOCK_ENDS_KEY .. realm
end

---@param user string
---@param lock string
---@return string member
function lock_list.member(user, lock)
  return string.sub(lock, 1, layout.TIME_BYTES) .. user
end

--- Removes some members, and some of those whose locks have ended. The lists then last as long as their longest lock.
---@param realm string
---@param ... string members
---@return boolean more whether ended locks may be left
function lock_list.remove(realm, ...)
  local by_start, by_end = lock_list.keys(realm)
  local gone = redis.call("ZRANGE", by_end, "-inf", "(" .. partition.int(partition.now),
    "BYSCORE", "LIMIT", "0", MAX_PRUNED)
  local more = #gone == MAX_PRUNED
  for _, member in ipairs({ ... }) do
    gone[#gone + 1] = member
  end
  if #gone > 0 then
    redis.call("ZREM", by_start, unpack(gone))
    redis.call("ZREM", by_end, unpack(gone))
  end
  local last_end = redis.call("ZRANGE", by_end, "-1", "-1", "WITHSCORES")[2]
  if last_end then
    redis.call("PEXPIREAT", by_start, last_end)
    redis.call("PEXPIREAT", by_end, last_end)
  end
  return more
end

--- Like remove, for some of the members whose locks Redis has evicted. It may have evicted either set too.
---@param realm string
---@param key string the set in which to look
---@return boolean more
function lock_list.prune(realm, key)
  local gone = {}
  for _, member in ipairs(redis.call("ZRANDMEMBER", key, MAX_PRUNED)) do
    local user = string.sub(member, layout.TIME_BYTES + 1)
    local lock = redis.call("GET", keys.of_user(layout.LOCK_KEY, user))
    if not lock or lock_list.member(user, lock) ~= member then
      gone[#gone + 1] = member
    end
  end
  return lock_list.remove(realm, unpack(gone)) or #gone > 0
end

---@param realm string
---@param user string
---@param lock string
function lock_list.add(realm, user, lock)
  local by_start, by_end = lock_list.keys(realm)
  local member, _, ends = lock_list.member(user, lock), struct.unpack(layout.TWO_TIMES, lock)
  redis.call("ZADD", by_start, "0", member)
  redis.call("ZADD", by_end, ends == 0 and NEVER or partition.int(ends), member)
  lock_list.remove(realm)
end

return lock_list
