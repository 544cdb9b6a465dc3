-- A tally says that the oldest entries of a user's index, up to a score, are all live and count towards one
-- policy's limit. Reading 1,000 headers takes Redis milliseconds, so without it one user who keeps logging in
-- at the limit would slow down the whole shard.
local layout = require("layout")
local partition = require("partition")
local keys = require("keys")

local tally = {}

local STORED = "<ddds" -- the score, the time until which it holds, the cutoff and the policy

---@param user string
---@param policy string
---@param size integer of the user's index
---@return integer covered how many entries it covers; 0 if there is no valid tally
---@return integer valid_until
function tally.read(user, policy, size)
  local stored = size > layout.TALLY_FROM and redis.call("GET", keys.of_user(layout.TALLY_KEY, user))
  if stored then
    local score, valid_until, cutoff, its_policy = struct.unpack(STORED, stored)
    if partition.now < valid_until and cutoff == partition.cutoff and its_policy == policy then
      local index_key = keys.of_user(layout.INDEX_KEY, user)
      return size - #redis.call("ZRANGE", index_key, "(" .. partition.int(score), "+inf", "BYSCORE"), valid_until
    end
  end
  return 0, partition.now + layout.TALLY_TIME
end

---@param user string
---@param policy string
---@param last_id string the newest entry that it covers
---@param valid_until integer no later than the deadline of any session that it covers
function tally.write(user, policy, last_id, valid_until)
  local score = tonumber(redis.call("ZSCORE", keys.of_user(layout.INDEX_KEY, user), last_id))
  local stored = struct.pack(STORED, score, valid_until, partition.cutoff, policy)
  redis.call("SET", keys.of_user(layout.TALLY_KEY, user), stored, "PXAT", partition.int(valid_until))
end

--- Call this when a session stays in the index, but may end sooner or stop counting.
---@param user string
function tally.forget(user)
  redis.call("DEL", keys.of_user(layout.TALLY_KEY, user))
end

return tally
