-- Setting and removing a user's lock, which holds its start, its end and its reason.
local layout = require("layout")
local partition = require("partition")
local keys = require("keys")
local log = require("log")
local journal = require("journal")

local locks = {}

---@param user string
---@return string|false lock
function locks.read(user)
  return redis.call("GET", keys.of_user(layout.LOCK_KEY, user))
end

--- Stores a lock, with its event unless the user has that very lock.
---@param user string
---@param lock string
---@param is_news boolean
function locks.write(user, lock, is_news)
  local key, _, ends = keys.of_user(layout.LOCK_KEY, user), struct.unpack(layout.TWO_TIMES, lock)
  if is_news then
    local reason = string.sub(lock, layout.LOCK_REASON_AT)
    log.append({ type = "user.locked", user = user, reason = reason, detail = partition.int(ends) })
    redis.call("SET", key, lock)
    if ends ~= 0 then
      redis.call("PEXPIREAT", key, partition.int(ends))
    end
  end
  journal.add(layout.ITEM_LOCK, user, lock)
end

---@param user string
function locks.remove(user)
  local held = locks.read(user)
  if held then
    log.append({ type = "user.unlocked", user = user, reason = string.sub(held, layout.LOCK_REASON_AT) })
    redis.call("DEL", keys.of_user(layout.LOCK_KEY, user))
  end
  journal.add(layout.ITEM_LOCK, user, "")
end

--- After a failover or a restart, processes send the locks and unlocks that they remember in any order, and
--- some come late. A marker keeps the number of the newest change, so that no older one takes its place.
---@param user string
---@param number integer? of the journal's entry; nil for a change that is made now
---@return boolean is_newest
function locks.claim_change(user, number)
  local state = redis.call("HMGET", partition.state, layout.STATE_HISTORY_SINCE, layout.STATE_UNSETTLED_AT)
  if not number and partition.now > (tonumber(state[2]) or 0) + layout.LOCK_ORDER_TIME then
    return true
  end
  local key, since = keys.of_user(layout.LOCK_ORDER_KEY, user), tonumber(state[1]) or 0
  local held_since, held_number = struct.unpack("<dd", redis.call("GET", key) or struct.pack("<dd", -1, 0))
  if number and held_since == since and held_number >= number then
    return false
  end
  redis.call("SET", key, struct.pack("<dd", since, number or math.huge), "PX", layout.LOCK_ORDER_TIME)
  return true
end

return locks
