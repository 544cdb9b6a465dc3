-- Erasures that have yet to reach the log. Each names a user or a visitor, and is scored by the sequence number of
-- the last event that it covers. Readers blank those events as they pass, until scrub.lua has rewritten the log.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local fields = require("fields")
local realms = require("realms")
local head = require("head")

local erasures = {}

erasures.waiting = partition.base .. layout.ERASURES_KEY
erasures.current = partition.base .. layout.SCRUB_ERASURES_KEY -- those for which the log is being copied

--- Has all events so far about a user or a visitor blanked.
---@param subject string a user, or layout.VISITOR_MARK and a session's id
function erasures.add(subject)
  redis.call("ZADD", erasures.waiting, partition.int(head.sequence), subject)
  redis.call("HSET", partition.state, layout.STATE_ERASING, "1")
end

---@param key string erasures.waiting or erasures.current
---@param entry Entry
---@return boolean
function erasures.cover(key, entry)
  local user, session = entry[2][layout.ENTRY_USER], entry[2][layout.ENTRY_SESSION]
  local last = redis.call("ZSCORE", key, realms.is_anonymous(user) and layout.VISITOR_MARK .. session or user)
  return last and select(2, head.split(entry[1])) <= tonumber(last)
end

--- Removes from an entry the attributes, the client, the provider's names, the note and a lock's reason.
---@param entry Entry
function erasures.blank(entry)
  local values = entry[2]
  local data, remark = values[layout.ENTRY_DATA], values[layout.ENTRY_REMARK]
  if data ~= "" then
    values[layout.ENTRY_DATA] = record.with_flags(fields.impersonal(data), layout.ERASED, layout.LINKED)
  end
  if values[layout.ENTRY_SESSION] == "" then
    values[layout.ENTRY_REASON] = ""
  end
  if remark then
    values[layout.ENTRY_REMARK] = string.sub(remark, 1, (string.find(remark, layout.OPERATOR_END, 1, true)))
  end
end

--- Blanks those of some entries that an erasure covers.
---@param entries Entry[]
function erasures.hide(entries)
  for _, entry in ipairs(entries) do
    if erasures.cover(erasures.waiting, entry) or erasures.cover(erasures.current, entry) then
      erasures.blank(entry)
    end
  end
end

return erasures
