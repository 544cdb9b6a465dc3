-- Appending to the partition's log. A change appends its event before its other writes, because an
-- append is the write that can fail, as on a key of another type.
local layout = require("layout")
local partition = require("partition")
local head = require("head")
local realms = require("realms")
local counts = require("counts")
local allowance = require("allowance")
local retention = require("retention")

local log = {}

-- The bytes that this script has appended. The linker puts them in place of the "ok" of its reply.
log.appended = 0

-- The partition's bucket is filled in steps of this many bytes, which spares most appends a write.
local CHARGE_STEP = 32768

-- An entry's memory is estimated from the length of its values. Redis adds a frame to each entry,
-- and its allocator rounds sizes up by at most a quarter.
local ENTRY_FRAME = 48

---@alias Event {type: string, session: string?, user: string, reason: string?, detail: string?,
---  data: string?, actor: string?, remark: string?}

---@param ... Event
function log.append(...)
  local events, now, before, bytes = { ... }, partition.now, head.bytes + 0, 0
  local true_time = head.at > now and { "time", partition.int(now) } or {} -- only where the id cannot give it
  head.at = head.at > now and head.at or now
  for i = 1, #events do
    local event = events[i]
    local session, reason, detail, data = event.session or "", event.reason or "", event.detail or "", event.data or ""
    local actor = event.actor or partition.actor
    local remark, optional = event.remark or not event.actor and partition.remark or "", true_time
    if remark ~= "" then
      optional = { "time", true_time[2] or "", "remark", remark }
    end
    head.sequence = head.sequence + 1
    head.id = string.format("%d-%d", head.at, head.sequence)
    redis.call("XADD", partition.log, head.id, "type", event.type, "session", session, "user", event.user,
      "actor", actor, "nonce", partition.nonce, "reason", reason, "detail", detail, "offset", head.bytes, "data", data,
      unpack(optional))
    local text = #event.type + #session + #event.user + #actor + #reason + #detail + #data + #remark
    bytes = bytes + ENTRY_FRAME + text + (text - text % 4) / 4
    head.bytes = string.format("%d", before + bytes)
    if string.find(event.user, layout.REALM_END, 1, true) then
      -- Rare: not the default realm.
      counts.add(layout.STATE_REALM_APPENDED, realms.of(event.user), 1)
    end
  end
  redis.call("HSET", partition.state, layout.STATE_HEAD, head.id, layout.STATE_BYTES, head.bytes)

  local into_step = before % CHARGE_STEP + bytes
  log.appended = log.appended + bytes
  if (into_step >= CHARGE_STEP or allowance.is_counting) and partition.allowance > 0 then
    -- Rare
    allowance.charge(events, bytes, into_step - into_step % CHARGE_STEP)
  end
  local age = now - head.first_at - 1000 -- the slack spares most appends a trim
  if head.first_at == 0 or head.first_at > now or partition.retention > 0 and age > partition.retention then
    -- Rare
    retention.trim_once()
  end
end

return log
