-- The journal: what a failover or a restart of Redis must not undo. Redis keeps only the number of its
-- newest entry. Each entry goes to the script's caller and to every subscribed process, and those
-- remember it. internal/store/format/journal.go lays an entry out; reapply.lua applies it again.
local layout = require("layout")
local partition = require("partition")

local journal = {}

journal.items = {}

---@param kind string one of the layout's ITEM_ kinds
---@param name string of the session, user or key
---@param value string
function journal.add(kind, name, value)
  journal.items[#journal.items + 1] = struct.pack(layout.JOURNAL_ITEM, kind, #name, name, #value, value)
end

--- Whether the node's history began with a failover or a restart, not long ago. The earlier history may
--- then still show itself: in a process that comes late, or in a node that returns with its data.
---@return boolean
function journal.is_after_failover()
  local unsettled_at = tonumber(redis.call("HGET", partition.state, layout.STATE_UNSETTLED_AT)) or 0
  return partition.now <= unsettled_at + layout.AFTER_FAILOVER_TIME
end

--- Makes one entry of the script's items. The linker calls this after a script that added any.
---@param reply table the script's own
---@return table reply with the entry before it
function journal.publish(reply)
  local state = redis.call("HMGET", partition.state, layout.STATE_JOURNAL_LAST, layout.STATE_HISTORY_SINCE)
  local previous = tonumber(state[1]) or 0
  local number = math.max(previous + 1, partition.micros) -- so a number that was lost is not used again
  redis.call("HSET", partition.state, layout.STATE_JOURNAL_LAST, partition.int(number))

  if partition.remark ~= "" then
    table.insert(journal.items, 1,
      struct.pack(layout.JOURNAL_ITEM, layout.ITEM_REMARK, 0, "", #partition.remark, partition.remark))
  end
  local prefix, tag = string.match(partition.base, "^(.*){(.*)}:$")
  local entry = struct.pack(layout.JOURNAL_HEADER, tag, tonumber(state[2]) or 0, previous, number)
    .. table.concat(journal.items)
  -- The change has been made, so a refusal here must not hide it from the caller.
  redis.pcall("PUBLISH", prefix .. layout.JOURNAL_CHANNEL .. partition.db, entry)
  return { "journal", entry, reply }
end

return journal
