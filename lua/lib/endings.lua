-- Ending sessions. Every trace of a session goes in the step that gives it its end event. So if
-- an index or the schedule still names a session, that session has had no end event.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local fields = require("fields")
local realms = require("realms")
local privacy = require("privacy")
local log = require("log")
local keys = require("keys")
local journal = require("journal")

local endings = {}

local CAUSE = "ssss" -- four strings, each with a zero byte after it; the remark follows

---@alias Path "notification"|"sweep"|"scan"|"request" what found an expired session

--- If the gateway made the session, leaves the reason for as long as its cookie lasts, so that the user can be told.
---@param id string
---@param user string
---@param raw string
---@param reason string
local function leave_reason(id, user, raw, reason)
  local needs_telling = reason ~= "logout" and reason ~= "replaced"
  if needs_telling and fields.values(raw, layout.TAG_APPLICATION)[layout.GATEWAY_ACTOR] then
    local _, secrets = record.user_and_secrets(raw)
    local _, _, absolute_deadline = record.deadline(raw)
    redis.call("SET", partition.base .. layout.REPLACED_KEY .. realms.of(user) .. id,
      string.sub(secrets, 1, layout.PREVIOUS_HASH_AT - 1) .. layout.REASON_MARK .. reason,
      "PXAT", partition.int(absolute_deadline))
  end
end

--- The event of a revocation, which it also puts in the journal.
---@param id string
---@param user string
---@param raw string
---@param reason string
---@param successor string? the id of the session that replaces it
---@return Event
function endings.revoked(id, user, raw, reason, successor)
  journal.add(layout.ITEM_REVOKE, id, reason)
  if record.has_flag(raw, layout.LINKED) then
    -- Rare
    leave_reason(id, user, raw, reason)
  end
  return { type = "session.revoked", session = id, user = user, reason = reason, detail = successor,
    data = privacy.for_event(raw, true) }
end

--- The type, reason, actor and detail of the event of a session that its deadline or a cutoff has ended.
---@param start string of its record
---@param path Path
---@return Event
function endings.cause_of_expiry(start, path)
  local _, reason = record.deadline(start)
  if reason == "admin" then
    return { type = "session.revoked", reason = reason, actor = layout.REVOKE_ACTOR }
  elseif reason == "rewind" then
    return { type = "session.revoked", reason = reason, actor = "janitor" }
  end
  return { type = "session.expired", reason = reason, actor = "janitor", detail = path }
end

---@param cause Event of which the type, the reason, the detail, the actor and the remark count
---@return string
function endings.pack_cause(cause)
  return struct.pack(CAUSE, cause.type, cause.reason, cause.detail or "", cause.actor) .. (cause.remark or "")
end

--- Ends a session, and keeps what its event needs for the linger time. See lib/revocations.lua.
---@param id string
---@param cause string from endings.pack_cause
function endings.defer(id, cause)
  local deferred_key, linger = partition.base .. layout.DEFERRED_KEY .. id, partition.int(partition.linger)
  redis.call("SET", partition.base .. layout.CAUSE_KEY .. id, cause, "PX", linger)
  redis.call("RENAME", partition.base .. layout.RECORD_KEY .. id, deferred_key)
  redis.call("PEXPIRE", deferred_key, linger, "LT")
  redis.call("DEL", partition.base .. layout.TIMER_KEY .. id)
end

--- Why a session has no record: either its event was deferred, or it is lost.
---@param id string
---@param path Path
---@return Event
---@return string|false raw its final state
local function cause_of_absence(id, path)
  local cause = redis.call("GET", partition.base .. layout.CAUSE_KEY .. id)
  if not cause then
    return { type = "session.expired", reason = "lost", actor = "janitor", detail = path }, false
  end
  local event_type, reason, detail, actor, remark_at = struct.unpack(CAUSE, cause)
  local event = { type = event_type, reason = reason, detail = detail, actor = actor,
    remark = string.sub(cause, remark_at), was_deferred = true }
  return event, redis.call("GET", partition.base .. layout.DEFERRED_KEY .. id)
end

--- The event of a session that has already ended.
---@param id string
---@param user string
---@param raw string? nil if the record is gone
---@param path Path
---@return Event
function endings.expired(id, user, raw, path)
  local event
  if raw then
    event = endings.cause_of_expiry(raw, path)
  else
    event, raw = cause_of_absence(id, path)
  end
  if raw and event.type == "session.revoked" and record.has_flag(raw, layout.LINKED) then
    -- Rare
    leave_reason(id, user, raw, event.reason)
  end
  event.session, event.user = id, user
  event.data = raw and privacy.for_event(raw, true)
  return event
end

--- Appends the sessions' events and removes them, with as few commands as it can.
---@param events Event[] a batch at most, each of another session
function endings.write(events)
  if #events == 0 then
    return
  end
  local members, owned, ids = {}, {}, {}
  for i = 1, #events do
    local id, was_deferred = events[i].session, events[i].was_deferred
    ids[i], members[i] = id, id .. events[i].user
    owned[2 * i - 1] = partition.base .. (was_deferred and layout.DEFERRED_KEY or layout.RECORD_KEY) .. id
    owned[2 * i] = partition.base .. (was_deferred and layout.CAUSE_KEY or layout.TIMER_KEY) .. id
  end
  redis.call("ZREM", partition.schedule, unpack(members)) -- if the append fails, a scan arms them again
  log.append(unpack(events))
  redis.call("DEL", unpack(owned))
  local first = 1 -- of a run of one user's sessions
  for i = 1, #events do
    local user = events[i].user
    if i == #events or events[i + 1].user ~= user then
      if not realms.is_anonymous(user) then
        redis.call("ZREM", keys.of_user(layout.INDEX_KEY, user), unpack(ids, first, i))
      end
      first = i + 1
    end
  end
end

--- Ends one live session, as endings.write would. It takes what endings.revoked takes.
function endings.revoke(id, user, ...)
  redis.call("ZREM", partition.schedule, id .. user)
  log.append(endings.revoked(id, user, ...))
  redis.call("DEL", partition.base .. layout.RECORD_KEY .. id, partition.base .. layout.TIMER_KEY .. id)
  if not realms.is_anonymous(user) then
    redis.call("ZREM", keys.of_user(layout.INDEX_KEY, user), id)
  end
end

--- Ends one session that is past its deadline or whose record is gone. It takes what endings.expired takes.
function endings.reap(...)
  endings.write({ endings.expired(...) })
end

return endings
