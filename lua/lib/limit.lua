-- Making room for one more session of a user who has some already.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local endings = require("endings")
local revocations = require("revocations")
local keys = require("keys")
local tally = require("tally")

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

--- Sorts the entries of a user's index by their records' headers or the tally, without reading any attributes.
---@param user string
---@param policy string
---@param leaving_id string? an entry to leave out
---@return string[] counted the live sessions that count towards the policy's limit, oldest first
---@return string[] dead
---@return integer others how many other sessions are live, or may be
local function classify(user, policy, leaving_id)
  local ids = redis.call("ZRANGE", keys.of_user(layout.INDEX_KEY, user), "0", "-1")
  local covered, valid_until = tally.read(user, policy, #ids)
  local counted, dead, others = {}, {}, 0
  for rank, id in ipairs(ids) do
    local is_live, counts = true, true
    if rank > covered then
      local start, unreadable = records.try_read_start(id)
      local deadline = start and record.deadline(start) or 0
      is_live = partition.now < deadline or unreadable
      counts = partition.now < deadline and record.policy(start) == policy and not record.has_flag(start, layout.SPARE)
      if counts and rank == covered + 1 then
        covered, valid_until = rank, math.min(valid_until, deadline)
      end
    end
    if id ~= leaving_id then
      if counts then
        counted[#counted + 1] = id
      elseif is_live then
        others = others + 1
      else
        dead[#dead + 1] = id
      end
    end
  end
  if covered > layout.TALLY_FROM then
    tally.write(user, policy, ids[covered], valid_until)
  end
  return counted, dead, others
end

--- For a user whose index has reached the limit: evicts what must go and reaps what is dead.
--- If there is no room, it changes no session.
---@param login {user: string, policy: string, max: integer, evicts: boolean}
---@param leaving {id: string}? a session in the index whose place the login takes
---@return string? evicted the id of one, or empty if none had to go; nil if there is no room
function limit.make_room(login, leaving)
  local counted, dead, others = classify(login.user, login.policy, leaving and leaving.id)
  local too_many = math.max(0, #counted + 1 - login.max)
  local remaining = #counted - too_many + others
  if too_many > 0 and not login.evicts or remaining >= layout.MAX_SESSIONS then
    return nil
  end

  limit.reap(login.user, dead)
  revocations.revoke(login.user, { unpack(counted, 1, too_many) }, "limit")
  return too_many > 0 and counted[1] or ""
end

return limit
