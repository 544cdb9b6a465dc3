-- Setting and removing a user's lock, which holds its start, its end and its reason.
local layout = require("layout")
local partition = require("partition")
local keys = require("keys")
local log = require("log")
local journal = require("journal")
local realms = require("realms")
local lock_list = require("lock_list")

local locks = {}

---@param user string
---@return string|false lock
function locks.read(user)
  return redis.call("GET", keys.of_user(layout.LOCK_KEY, user))
end

--- Stores a lock, without an event or an entry in the journal.
---@param user string
---@param lock string
function locks.store(user, lock)
  local key, held = keys.of_user(layout.LOCK_KEY, user), locks.read(user)
  local _, ends = struct.unpack(layout.TWO_TIMES, lock)
  redis.call("SET", key, lock)
  if ends ~= 0 then
    redis.call("PEXPIREAT", key, partition.int(ends))
  end
  if held then -- a recovery may replace it with one that began at another time
    lock_list.remove(realms.of(user), lock_list.member(user, held))
  end
  lock_list.add(realms.of(user), user, lock)
end

--- Stores a lock, with its event unless the user has that very lock.
---@param user string
---@param lock string
---@param is_change boolean
function locks.write(user, lock, is_change)
  if is_change then
    local _, ends = struct.unpack(layout.TWO_TIMES, lock)
    local reason = string.sub(lock, layout.LOCK_REASON_AT)
    log.append({ type = "user.locked", user = user, reason = reason, detail = partition.int(ends) })
  end
  locks.store(user, lock)
  journal.add(layout.ITEM_LOCK, user, lock)
end

---@param user string
function locks.remove(user)
  local held = locks.read(user)
  if held then
    log.append({ type = "user.unlocked", user = user, reason = string.sub(held, layout.LOCK_REASON_AT) })
    redis.call("DEL", keys.of_user(layout.LOCK_KEY, user))
    lock_list.remove(realms.of(user), lock_list.member(user, held))
  end
  journal.add(layout.ITEM_LOCK, user, "")
end

--- After a failover or a restart, processes send the locks and unlocks that they remember in any order, and
--- some come late. A marker keeps the number of the newest change, so that no older one takes its place.
---@param user string
---@param number number of an entry in the journal, which is about its time in microseconds
---@return boolean has_changed
---@return number history_since
function locks.has_changed_since(user, number)
  local since = tonumber(redis.call("HGET", partition.state, layout.STATE_HISTORY_SINCE)) or 0
  local held = redis.call("GET", keys.of_user(layout.LOCK_ORDER_KEY, user))
  local held_since, held_number = struct.unpack("<dd", held or struct.pack("<dd", -1, 0))
  return held_since == since and held_number >= number, since
end

---@param user string
---@param number number of the change's entry in the journal
---@return boolean is_newest
function locks.claim_change(user, number)
  local has_changed, since = locks.has_changed_since(user, number)
  if not has_changed then
    redis.call("SET", keys.of_user(layout.LOCK_ORDER_KEY, user), struct.pack("<dd", since, number),
      "PX", layout.AFTER_FAILOVER_TIME)
  end
  return not has_changed
end

--- Notes a lock or an unlock that is made now. Two nodes' clocks may differ, so when in doubt the user stays
--- locked: no remembered unlock removes this lock, but a remembered lock that is later takes this unlock's place.
---@param user string
---@param is_lock boolean
function locks.note_change(user, is_lock)
  if journal.is_after_failover() then
    redis.call("DEL", keys.of_user(layout.LOCK_ORDER_KEY, user))
    locks.claim_change(user, is_lock and math.huge or partition.micros)
  end
end

return locks
