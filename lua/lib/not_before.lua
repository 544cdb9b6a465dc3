-- A user's "not before" is the time of their latest revoke-all or lock. It refuses a login that rests on an
-- earlier authentication, such as a remember-me cookie or a session of another store.
local layout = require("layout")
local partition = require("partition")
local keys = require("keys")
local journal = require("journal")

local not_before = {}

---@param user string
---@return integer time 0 if there is none
function not_before.read(user)
  return tonumber(redis.call("GET", keys.of_user(layout.NOT_BEFORE_KEY, user))) or 0
end

--- Sets the time, unless the user has a later one.
---@param user string
---@param time integer
---@param kept_until integer
function not_before.raise(user, time, kept_until)
  if time >= not_before.read(user) then
    redis.call("SET", keys.of_user(layout.NOT_BEFORE_KEY, user), partition.int(time), "PXAT", partition.int(kept_until))
  end
  journal.add(layout.ITEM_NOT_BEFORE, user, struct.pack(layout.TWO_TIMES, time, kept_until))
end

return not_before
