-- Making room for one more session of a user who has some already.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local endings = require("endings")
local tally = require("tally")
local keys = require("keys")

local limit = {}

local SAMPLE = "3"
local MAX_REAPED = 8

--- Looks at a few random entries of an index. That finds dead entries faster than logins add them.
---@param key string
---@return integer size of the index
---@return string[]? suspects nil if all of the sample have their timers, and so are alive
function limit.sample(key)
  local ids, timers = redis.call("ZRANDMEMBER", key, SAMPLE), {}
  for i = 1, #ids do
    timers[i] = partition.base .. layout.TIMER_KEY .. ids[i]
  end
  local size = #ids < tonumber(SAMPLE) and #ids or redis.call("ZCARD", key)
  return size, #ids > 0 and redis.call("EXISTS", unpack(timers)) < #ids and ids or nil
end

--- Reaps those of some entries of a user's index that are dead.
---@param user string
---@param ids string[]
function limit.reap(user, ids)
  for i = 1, math.min(#ids, MAX_REAPED) do
    local raw, unreadable = records.try_read(ids[i])
    if not unreadable and not (raw and partition.now < record.deadline(raw)) then
      endings.reap(ids[i], user, raw, "request")
    end
  end
end

--- The user's oldest live sessions of a policy.
---@param user string
---@param policy string
---@param wanted integer
---@param leaving string?
---@return string[] ids
local function oldest(user, policy, wanted, leaving)
  local key, found, rank = keys.of_user(layout.INDEX_KEY, user), {}, 0
  while #found < wanted do
    local ids = redis.call("ZRANGE", key, partition.int(rank), partition.int(2 * rank))
    for _, id in ipairs(ids) do
      local start = #found < wanted and id ~= leaving and records.try_read_start(id)
      if start and partition.now < record.deadline(start) and tally.counts_for(start, policy) then
        found[#found + 1] = id
      end
    end
    wanted, rank = #ids == 0 and 0 or wanted, 2 * rank + 1
  end
  return found
end

--- For a user whose index has reached the limit: evicts what must go and reaps what is dead.
--- If there is no room, it writes nothing.
---@param login {user: string, policy: string, max: integer, evicts: boolean, size: integer, newest: string}
---@param leaving {id: string, raw: string}? a session in the index whose place the login takes
---@return string? evicted the id of one, or empty if none had to go; nil if there is no room
function limit.make_room(login, leaving)
  local user, count = login.user, tally.count(login.user, login.policy, login.size)
  if leaving then
    count.size, count.same = count.size - 1, count.same - (tally.counts_for(leaving.raw, login.policy) and 1 or 0)
  end
  local too_many = math.max(0, count.same + 1 - login.max)
  if too_many > 0 and not login.evicts or count.size - too_many >= layout.MAX_SESSIONS then
    return nil
  end

  local evicted, raws = oldest(user, login.policy, too_many, leaving and leaving.id), {}
  for i, id in ipairs(evicted) do
    raws[i] = records.read(id)
  end
  limit.reap(user, count.dead)
  for i, id in ipairs(evicted) do
    endings.revoke(id, user, raws[i], "limit")
  end
  count.newest, count.size, count.same = login.newest, count.size - #evicted, count.same - #evicted
  if count.size >= layout.TALLY_FROM and #count.dead <= MAX_REAPED then
    tally.keep(user, login.policy, count)
  end
  return evicted[1] or ""
end

return limit
