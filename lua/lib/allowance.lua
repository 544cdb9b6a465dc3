-- A rate limit on the bytes of events that one user or visitor causes: a leaky bucket, stored as the time at
-- which it will be empty. Each byte moves that time on, and a writer whose bucket holds more than the
-- allowance is refused. The time is the expiry of the writer's key, so an empty bucket takes no memory.
--
-- The partition has a bucket too, in its state. While that is nearly empty nobody here can be near
-- the limit, so writers' buckets are neither read nor written.
local layout = require("layout")
local partition = require("partition")
local realms = require("realms")
local head = require("head")

local allowance = {}

-- The milliseconds in the partition's bucket from which writers are counted.
local BUSY_FROM = 8000
-- The milliseconds above a full bucket that only a user's logins may use. No one write adds as much,
-- so a session that floods cannot keep its user from logging in elsewhere and ending it.
local LOGIN_RESERVE = 5000

allowance.is_counting = head.busy_until > partition.now + BUSY_FROM

--- The milliseconds in a full bucket.
---@return number
local function capacity()
  return math.min(partition.allowance * 1000 / layout.WRITER_RATE, layout.WRITER_WINDOW)
end

--- The time that a bucket holds. More than any bucket can hold was put in before the clock was set back.
---@param empty_at integer
---@return integer milliseconds
local function level(empty_at)
  local held = empty_at - partition.now
  return held > 0 and held <= layout.WRITER_WINDOW + layout.RETRY_AFTER and held or 0
end

--- Adds bytes to a bucket. It overflows, so that a refusal never lasts longer than its Retry-After.
--- It rounds at random, because a small event can be worth a fraction of a millisecond.
---@param empty_at integer
---@param bytes number
---@return string empty_at
local function add(empty_at, bytes)
  local random_fraction = string.byte(partition.nonce) / 256
  local held = level(empty_at) + math.floor(bytes * capacity() / partition.allowance + random_fraction)
  return partition.int(partition.now + math.min(held, capacity() + layout.RETRY_AFTER))
end

--- Refreshes and rotations have a bucket of their own, so that a user who saves too much can still stay logged in.
---@param id string
---@param user string
---@param event_type string?
---@return string
local function key_of(id, user, event_type)
  local kind = (event_type == "session.refreshed" or event_type == "session.rotated") and "r" or "w"
  local writer = realms.is_anonymous(user) and id or redis.sha1hex(user)
  return partition.base .. layout.WRITER_KEY .. kind .. writer
end

--- Counts an append against the partition, and against the user or visitor whose session it is about.
--- A batch of endings is the janitor's or an operator's doing, and counts against nobody.
---@param events Event[]
---@param bytes number of the events
---@param partition_bytes number to add to the partition's bucket
function allowance.charge(events, bytes, partition_bytes)
  if partition_bytes > 0 then
    local busy_until = add(head.busy_until, partition_bytes)
    head.busy_until = tonumber(busy_until)
    redis.call("HSET", partition.state, layout.STATE_BUSY_UNTIL, busy_until)
  end
  local event = events[1]
  if allowance.is_counting and #events == 1 and event.session then
    local key = key_of(event.session, event.user, event.type)
    redis.call("SET", key, "", "PXAT", add(redis.call("PEXPIRETIME", key), bytes))
  end
end

--- Whether a session's user or visitor must wait. Ask only while `is_counting`.
---@param id string
---@param user string
---@param event_type string? of the event to come, if it is a login, a refresh or a rotation
---@return boolean
function allowance.is_spent(id, user, event_type)
  local reserve = event_type == "session.created" and not realms.is_anonymous(user) and LOGIN_RESERVE or 0
  return partition.allowance > 0
    and level(redis.call("PEXPIRETIME", key_of(id, user, event_type))) > capacity() + reserve
end

--- A visitor is known only by their session's id, so their bucket follows when that changes.
---@param id string
---@param user string
---@param successor string
function allowance.hand_over(id, user, successor)
  local empty_at = realms.is_anonymous(user) and redis.call("PEXPIRETIME", key_of(id, user))
  if empty_at and empty_at > 0 then
    redis.call("SET", key_of(successor, user), "", "PXAT", partition.int(empty_at))
    redis.call("DEL", key_of(id, user))
  end
end

return allowance
