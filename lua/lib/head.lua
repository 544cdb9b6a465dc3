-- Where the partition's log begins and ends. An entry's id is <milliseconds>-<sequence number>.
-- The numbers have no holes, so a reader can count what was dropped before it came.
local layout = require("layout")
local partition = require("partition")

local head = {}

---@param id string
---@return integer at
---@return integer sequence
function head.split(id)
  local dash = string.find(id, "-", 1, true)
  return string.sub(id, 1, dash - 1) + 0, string.sub(id, dash + 1) + 0
end

local function read_state()
  local state = redis.call("HMGET", partition.state,
    layout.STATE_HEAD, layout.STATE_BYTES, layout.STATE_FIRST_AT, layout.STATE_BUSY_UNTIL)
  if not state[1] then -- the partition is new, or its state was evicted but not its log
    local last = redis.call("XREVRANGE", partition.log, "+", "-", "COUNT", "1")[1]
    state[1], state[2] = last and last[1] or "0-0", last and last[2][layout.ENTRY_OFFSET] or "0"
  end
  return state[1], state[2], state[3] and state[3] + 0 or 0, state[4] and state[4] + 0 or 0
end

-- The newest entry's id; the bytes ever appended; the time of the oldest entry, or 0 if the log is
-- empty; the partition's bucket of lib/allowance.lua.
-- Counts of bytes stay text, which Lua can add too.
head.id, head.bytes, head.first_at, head.busy_until = read_state()
head.at, head.sequence = head.split(head.id)

return head
