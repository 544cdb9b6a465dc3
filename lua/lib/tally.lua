-- Counting the live sessions in a user's index, without reading anyone's attributes.
--
-- A user at a large limit would pay for a read of every header at each login. So such a count is
-- kept for a short while, and the next login reads only the entries that have come since.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local keys = require("keys")

local tally = {}

local KEPT = "<ddddd" -- newest, size, same, live_until and the cutoff; the policy follows

---@class Tally
---@field newest number the highest score among the entries counted
---@field size integer how many of them are live
---@field same integer how many of those have the policy, and are not spare
---@field live_until number the first of their deadlines
---@field dead string[] the ids of the others

--- Whether a session counts towards a policy's limit.
---@param start string of its record
---@param policy string
---@return boolean
function tally.counts_for(start, policy)
  return record.policy(start) == policy and not record.has_flag(start, layout.SPARE)
end

--- The kept count, if it is of this policy and the sessions that it counted are still live.
---@param user string
---@param policy string
---@return Tally?
local function read_kept(user, policy)
  local kept = redis.call("GET", keys.of_user(layout.TALLY_KEY, user))
  if kept and string.sub(kept, struct.size(KEPT) + 1) == policy then
    local newest, size, same, live_until, cutoff = struct.unpack(KEPT, kept)
    return partition.now < live_until and cutoff == partition.cutoff
      and { newest = newest, size = size, same = same, live_until = live_until, dead = {} } or nil
  end
end

---@param user string
---@param policy string
---@param size integer of the user's index
---@return Tally
function tally.count(user, policy, size)
  local key, count = keys.of_user(layout.INDEX_KEY, user), size >= layout.TALLY_FROM and read_kept(user, policy)
  local ids = count and redis.call("ZRANGE", key, "(" .. partition.int(count.newest), "+inf", "BYSCORE")
  local gone = count and count.size - (size - #ids)
  if count and (gone == 0 or gone > 0 and count.same == count.size) then -- it is known which policy those had
    count.size, count.same = count.size - gone, count.same - gone
  else
    count, ids = { size = 0, same = 0, live_until = math.huge, dead = {} }, redis.call("ZRANGE", key, "0", "-1")
  end

  for _, id in ipairs(ids) do
    local start, unreadable = records.try_read_start(id)
    local deadline = start and record.deadline(start) or unreadable and math.huge or 0
    if partition.now < deadline then
      count.size, count.live_until = count.size + 1, math.min(count.live_until, deadline)
      count.same = count.same + (start and tally.counts_for(start, policy) and 1 or 0)
    else
      count.dead[#count.dead + 1] = id
    end
  end
  return count
end

--- Keeps a count of a large index that has no dead entries left.
---@param user string
---@param policy string
---@param count Tally
function tally.keep(user, policy, count)
  local key = keys.of_user(layout.TALLY_KEY, user)
  local kept = struct.pack(KEPT, count.newest, count.size, count.same, count.live_until, partition.cutoff) .. policy
  redis.call("SET", key, kept, "PXAT", partition.int(math.min(count.live_until, partition.now + layout.TALLY_TIME)))
end

return tally
