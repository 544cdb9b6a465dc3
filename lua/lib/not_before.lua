-- A user's "not before" is the time of their latest revoke-all or lock. It refuses a login that rests on an
-- earlier authentication, such as a remember-me cookie or a session of another store.
local layout = require("layout")
local partition = require("partition")
local keys = require("keys")
local journal = require("journal")

local not_before = {}

local UNKNOWN_BEFORE = 86400000 -- callers give the first day of 1970 for an authentication of unknown age

---@param user string
---@return integer time 0 if there is none
local function read(user)
  return tonumber(redis.call("GET", keys.of_user(layout.NOT_BEFORE_KEY, user))) or 0
end

--- Whether the user, or everyone, has been revoked since an authentication. A cutoff never expires,
--- so an authentication of unknown age is assumed to be `kept` old. Otherwise it would be refused for ever.
---@param user string
---@param time integer of the authentication
---@param kept integer how long a user's time is kept
---@return boolean
function not_before.refuses(user, time, kept)
  local assumed_time = time < UNKNOWN_BEFORE and partition.now - kept or time
  return time < read(user) or assumed_time < partition.cutoff
end

--- Sets the time, unless the user has a later one.
---@param user string
---@param time integer
---@param kept_until integer
function not_before.raise(user, time, kept_until)
  if time >= read(user) then
    redis.call("SET", keys.of_user(layout.NOT_BEFORE_KEY, user), partition.int(time), "PXAT", partition.int(kept_until))
  end
  journal.add(layout.ITEM_NOT_BEFORE, user, struct.pack(layout.TWO_TIMES, time, kept_until))
end

return not_before
