-- A user's index: a sorted set of session ids, scored by the order in which they were created.
-- Create keeps it to 1,000 entries, dead ones included, which bounds every loop over it.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local keys = require("keys")

local index = {}

--- The latest time at which a session's record can exist. Its index must last until then.
---@param raw string
---@return integer
function index.needed_until(raw)
  local _, _, absolute_deadline = record.deadline(raw)
  return absolute_deadline + partition.linger
end

--- Keeps a user's index for a session whose absolute deadline has moved out.
---@param user string
---@param raw string
function index.keep_for(user, raw)
  redis.call("PEXPIREAT", keys.of_user(layout.INDEX_KEY, user), partition.int(index.needed_until(raw)), "GT")
end

--- Scores only rise and never repeat, so they order a list and serve as its cursor.
---@param key string
---@param id string
---@param absolute_deadline integer of the session
---@param newest string? the highest score that the index had when the script began
---@param exists boolean whether it has entries now
function index.add(key, id, absolute_deadline, newest, exists)
  local score = newest and newest + 1 > partition.micros and newest + 1 or partition.micros
  redis.call("ZADD", key, partition.int(score), id)
  redis.call("PEXPIREAT", key, partition.int(absolute_deadline + partition.linger), exists and "GT" or "NX")
end

return index
