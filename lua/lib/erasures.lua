-- Erasures that have yet to reach the log. Each names a user or a visitor, and is scored by the sequence number of
-- the last event that it covers. Readers blank those events as they pass, until scrub.lua has rewritten the log.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local fields = require("fields")
local realms = require("realms")
local head = require("head")

local erasures = {}

-- A second member, the same name followed by this, is scored by the time after which nothing began that it covers.
local UNTIL = "\0"

erasures.waiting = partition.base .. layout.ERASURES_KEY
erasures.current = partition.base .. layout.SCRUB_ERASURES_KEY -- those for which the log is being copied

--- Has all events so far about a user or a visitor blanked.
---@param subject string a user, or layout.VISITOR_MARK and a session's id
---@param time integer? of an erasure that is applied again, and so must spare the sessions and locks that came later
function erasures.add(subject, time)
  redis.call("ZADD", erasures.waiting, partition.int(head.sequence), subject,
    time and partition.int(time) or "+inf", subject .. UNTIL)
  redis.call("HSET", partition.state, layout.STATE_ERASING, "1")
end

---@param key string erasures.waiting or erasures.current
---@param entry Entry
---@return boolean
function erasures.cover(key, entry)
  local values = entry[2]
  local user, data = values[layout.ENTRY_USER], values[layout.ENTRY_DATA]
  local subject = realms.is_anonymous(user) and layout.VISITOR_MARK .. values[layout.ENTRY_SESSION] or user
  local last = redis.call("ZSCORE", key, subject)
  if not last then
    return false
  end
  local began, sequence = head.split(entry[1])
  if data ~= "" then
    began = struct.unpack(layout.CREATED, data, layout.CREATED_AT)
  elseif values[layout.ENTRY_ACTOR] == layout.RECOVERY_ACTOR then -- the entry's own time says nothing
    began = 0
  end
  return sequence <= tonumber(last) and began <= tonumber(redis.call("ZSCORE", key, subject .. UNTIL))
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
