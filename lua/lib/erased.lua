-- The last step of an erasure in the partition of its user or visitor, which a recovery may repeat.
local layout = require("layout")
local partition = require("partition")
local log = require("log")
local journal = require("journal")
local locks = require("locks")
local erasures = require("erasures")

local erased = {}

--- Call this once every session of the user has had its end event. A lock stays in force, without its reason.
---@param user string
---@param earlier_time integer? of an erasure that is applied again
function erased.user(user, earlier_time)
  local lock, time = locks.read(user), earlier_time or partition.now
  if lock and (not earlier_time or struct.unpack(layout.TIME, lock) <= earlier_time) then
    locks.store(user, string.sub(lock, 1, layout.LOCK_REASON_AT - 1))
  end
  erasures.add(user, earlier_time)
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
