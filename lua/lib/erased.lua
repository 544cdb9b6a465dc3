-- The last step of an erasure in the partition of its user or visitor, which a recovery may repeat.
local layout = require("layout")
local partition = require("partition")
local head = require("head")
local keys = require("keys")
local log = require("log")
local journal = require("journal")
local locks = require("locks")
local erasures = require("erasures")

local erased = {}

--- Whether the user has been erased since an entry of the journal was made. Only a recovery needs to know.
---@param user string
---@param number number of that entry, which is about its time in microseconds
---@return boolean
function erased.since(user, number)
  return (tonumber(redis.call("GET", keys.of_user(layout.ERASED_KEY, user))) or 0) >= number
end

--- Removes the records from which a second click on "Log in" would carry the user's attributes into a new session.
---@param user string
local function forget_previous(user)
  local key = keys.of_user(layout.PREVIOUS_IDS_KEY, user)
  local ids = redis.call("GET", key) or ""
  for at = 1, #ids, layout.ID_BYTES do
    redis.call("DEL", partition.base .. layout.PREVIOUS_KEY .. string.sub(ids, at, at + layout.ID_BYTES - 1))
  end
  redis.call("DEL", key)
end

--- Call this once every session of the user has had its end event. A lock stays in force, without its reason.
---@param user string
---@param earlier {time: integer, number: number}? an erasure that is applied again, and the number of its entry
function erased.user(user, earlier)
  forget_previous(user)
  local lock = locks.read(user)
  if lock and not (earlier and locks.has_changed_since(user, earlier.number)) then
    locks.store(user, string.sub(lock, 1, layout.LOCK_REASON_AT - 1))
  end
  if journal.is_after_failover() then
    redis.call("SET", keys.of_user(layout.ERASED_KEY, user),
      partition.int(earlier and earlier.number or partition.micros), "PX", layout.AFTER_FAILOVER_TIME)
  end
  -- No session so far has a later time of creation, even if the clock has been set back.
  local time = earlier and earlier.time or math.max(partition.now, head.at, partition.cutoff + 1)
  erasures.add(user, earlier and time)
  log.append({ type = "user.erased", user = user })
  journal.add(layout.ITEM_ERASE_USER, user, struct.pack(layout.TIME, time))
end

--- If the visitor's session is still there, its login may be about to end it. An empty
--- handover then has replace.lua erase it again.
---@param id string of the visitor's session
---@param successor string the id of the session that replaced it
function erased.visitor(id, successor)
  local handover = partition.base .. layout.HANDOVER_KEY .. id .. successor
  redis.call("DEL", handover, partition.base .. layout.PREVIOUS_KEY .. id)
  if redis.call("EXISTS", partition.base .. layout.RECORD_KEY .. id) == 1 then
    redis.call("SET", handover, "", "PX", layout.REPLACED_TIME)
  end
  erasures.add(layout.VISITOR_MARK .. id)
  journal.add(layout.ITEM_ERASE_VISITOR, id, successor)
end

return erased
