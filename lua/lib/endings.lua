-- Ending sessions. Every trace of a session goes in the step that gives it its end event. So if
-- an index or the schedule still names a session, that session has had no end event.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local realms = require("realms")
local privacy = require("privacy")
local log = require("log")
local keys = require("keys")
local journal = require("journal")

local endings = {}

---@alias Path "notification"|"sweep"|"scan"|"request" what found an expired session

--- The event of a revocation, which it also puts in the journal.
---@param id string
---@param user string
---@param raw string
---@param reason string
---@param successor string? the id of the session that replaces it
---@return Event
function endings.revoked(id, user, raw, reason, successor)
  journal.add(layout.ITEM_REVOKE, id, reason)
  return { type = "session.revoked", session = id, user = user, reason = reason, detail = successor,
    data = privacy.for_event(raw, true) }
end

--- The event of a session that has already ended, by its deadline or by a cutoff.
---@param id string
---@param user string
---@param raw string? nil if the record is gone
---@param path Path
---@return Event
function endings.expired(id, user, raw, path)
  local event = { type = "session.expired", session = id, user = user, actor = "janitor", detail = path,
    reason = raw and select(2, record.deadline(raw)) or "lost", data = raw and privacy.for_event(raw, true) }
  if event.reason == "admin" or event.reason == "rewind" then
    event.type, event.detail = "session.revoked", nil
    event.actor = event.reason == "admin" and layout.REVOKE_ACTOR or event.actor
  end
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
    local id = events[i].session
    ids[i], members[i] = id, id .. events[i].user
    owned[2 * i - 1] = partition.base .. layout.RECORD_KEY .. id
    owned[2 * i] = partition.base .. layout.TIMER_KEY .. id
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
