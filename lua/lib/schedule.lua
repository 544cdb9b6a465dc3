-- The partition's deadlines: a sorted set whose members are a session id followed by its user.
-- Only the janitor adds to it, so it cannot grow where no janitor runs.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local endings = require("endings")
local journal = require("journal")
local tally = require("tally")

local schedule = {}

-- The score of a session whose record was gone when its creation was read. Either its end event
-- is further on in the log, or it is lost; only the end of the log tells which.
schedule.IN_DOUBT = "0"

---@param id string
---@param user string
---@param deadline integer
function schedule.arm(id, user, deadline)
  redis.call("ZADD", partition.schedule, partition.int(deadline), id .. user)
end

--- Drops the sessions in doubt. Their end events may have left the log, and reaping would give them a second one.
function schedule.drop_in_doubt()
  redis.call("ZREMRANGEBYSCORE", partition.schedule, schedule.IN_DOUBT, schedule.IN_DOUBT)
end

--- How far the janitor has read the log.
---@return string
function schedule.position()
  return redis.call("HGET", partition.state, layout.STATE_READ) or "0-0"
end

--- Notes the size and the next deadline in the state, so that one read tells whether to sweep.
---@param position string how far the janitor has read the log
function schedule.summarise(position)
  local due = redis.call("ZRANGE", partition.schedule, "0", "0", "WITHSCORES")[2] or "-1"
  redis.call("HSET", partition.state, layout.STATE_READ, position,
    layout.STATE_ARMED, partition.int(redis.call("ZCARD", partition.schedule)), layout.STATE_DUE, due)
end

--- Has the janitor's next sweep look at some of a user's sessions. It arms none: when the janitor
--- reads the creation of a session without a record, it looks at that session anyway.
---@param user string
---@param ids string[]
function schedule.make_due(user, ids)
  local now, scored = partition.int(partition.now), {}
  for i, id in ipairs(ids) do
    scored[2 * i - 1], scored[2 * i] = now, id .. user
  end
  if #scored > 0 then
    redis.call("ZADD", partition.schedule, "XX", "LT", unpack(scored))
    schedule.summarise(schedule.position())
  end
end

--- Follows up a change that has brought a session's deadline forward.
---@param id string
---@param user string
---@param raw string as it is stored now
---@param idle string? its new idle timeout, if that is the cause; a failover must then not undo it
function schedule.shorten(id, user, raw, idle)
  tally.forget(user)
  if idle then
    journal.add(layout.ITEM_SHORTEN, id, idle)
  end
  local deadline = record.deadline(raw)
  if partition.now >= deadline then -- it has been idle for longer than that
    endings.reap(id, user, raw, "request")
  else
    -- A janitor does the same when it reads the event, in case it has yet to arm the session.
    redis.call("ZADD", partition.schedule, "XX", "LT", partition.int(deadline), id .. user)
    schedule.summarise(schedule.position())
  end
end

return schedule
