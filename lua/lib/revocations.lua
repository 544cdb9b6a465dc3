-- Ending any number of one user's sessions in one script, without blocking Redis for long.
--
-- An end event holds a copy of the record, and copying a thousand large records takes half a second. So a
-- script writes the events of at most ENDINGS_PER_SCRIPT sessions. More sessions than that get deferred
-- events: each record is renamed, which ends the session for every reader and copies nothing. The index and
-- the schedule go on naming the session until finish_revocation.lua or the janitor has written its event.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local endings = require("endings")
local schedule = require("schedule")
local keys = require("keys")
local tally = require("tally")
local journal = require("journal")

local revocations = {}

---@class Revocation
---@field revoked integer how many of the sessions were live
---@field unreadable boolean whether a record could not be read, and so was left alone
---@field deferred string[] the sessions that have no event yet

---@param user string
---@param ids string[]
---@param reason string
---@param result Revocation
local function end_with_events(user, ids, reason, result)
  local events = {}
  for _, id in ipairs(ids) do
    local raw, unreadable = records.try_read(id)
    if unreadable then
      result.unreadable = true
    elseif raw and partition.now < record.deadline(raw) then
      events[#events + 1] = endings.revoked(id, user, raw, reason)
      result.revoked = result.revoked + 1
    else
      events[#events + 1] = endings.expired(id, user, raw, "request")
    end
  end
  endings.write(events)
end

--- Whether a record is too short for the lengths that it states. This reads three bytes of it.
---@param id string
---@param start string of the record
---@return boolean
local function is_truncated(id, start)
  local key = partition.base .. layout.RECORD_KEY .. id
  local _, _, _, last = record.ends(start)
  if string.byte(start, layout.FORMAT_AT) ~= layout.FIRST_VERSION then
    local length = redis.call("GETRANGE", key, partition.int(last), partition.int(last + 1))
    last = last + layout.FIELDS_LENGTH_BYTES + struct.unpack(layout.FIELDS_LENGTH, length .. layout.NO_FIELDS)
  end
  local offset = partition.int(last - 1)
  return redis.call("GETRANGE", key, offset, offset) == ""
end

---@param user string
---@param ids string[]
---@param reason string
---@param result Revocation
local function end_with_deferred_events(user, ids, reason, result)
  local revoked_cause = endings.pack_cause({
    type = "session.revoked", reason = reason, actor = partition.actor, remark = partition.remark,
  })
  local revoked_ids = {}
  for _, id in ipairs(ids) do
    local start, unreadable = records.try_read_start(id)
    if unreadable or start and is_truncated(id, start) then
      result.unreadable = true
    else
      result.deferred[#result.deferred + 1] = id
      if start and partition.now < record.deadline(start) then
        endings.defer(id, revoked_cause)
        revoked_ids[#revoked_ids + 1] = id
      elseif start then
        endings.defer(id, endings.pack_cause(endings.cause_of_expiry(start, "request")))
      end
    end
  end
  schedule.make_due(user, result.deferred)
  tally.forget(user)
  result.revoked = #revoked_ids
  if result.revoked > 0 then
    journal.add(layout.ITEM_REVOKE_MANY, user, reason .. " " .. table.concat(revoked_ids))
  end
end

--- Revokes the live ones of some of a user's sessions, and reaps the others.
---@param user string
---@param ids string[] sessions that have had no end event
---@param reason string
---@return Revocation
function revocations.revoke(user, ids, reason)
  local result = { revoked = 0, unreadable = false, deferred = {} }
  if #ids <= layout.ENDINGS_PER_SCRIPT then
    end_with_events(user, ids, reason, result)
  else
    -- Rare
    end_with_deferred_events(user, ids, reason, result)
  end
  return result
end

--- Revokes a user's live sessions, and reaps the others.
---@param user string
---@param reason string
---@param is_kept (fun(id: string): boolean)? selects sessions to leave alone
---@return Revocation
function revocations.revoke_all(user, reason, is_kept)
  local ids = {}
  for _, id in ipairs(redis.call("ZRANGE", keys.of_user(layout.INDEX_KEY, user), "0", "-1")) do
    if not (is_kept and is_kept(id)) then
      ids[#ids + 1] = id
    end
  end
  return revocations.revoke(user, ids, reason)
end

return revocations
