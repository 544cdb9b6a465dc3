-- Applying the items of a journal entry again. Each may be applied any number of times, by any process.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local log = require("log")
local journal = require("journal")
local endings = require("endings")
local sessions = require("sessions")
local revocations = require("revocations")
local keys = require("keys")
local locks = require("locks")
local cutoffs = require("cutoffs")
local markers = require("markers")
local schedule = require("schedule")
local tokens = require("tokens")
local realms = require("realms")
local not_before = require("not_before")
local links = require("links")
local erased = require("erased")

local replay = {}

---@param id string
---@return string? raw
---@return string? user
---@return string? secrets
local function read_live(id)
  local raw = records.try_read(id)
  if raw and partition.now < record.deadline(raw) then
    return raw, record.user_and_secrets(raw)
  end
end

--- An import that Redis lost may be made again, unless its token had been withdrawn. So its marker
--- waits under the session's id, for a revocation or a rotation to find.
local function import(id, marker)
  redis.call("SET", partition.base .. layout.REAPPLIED_KEY .. id, marker, "PX", layout.REPEAT_TIME)
end

local function bar_import(id, marker)
  local kept_until, name_at = struct.unpack(layout.TIME, marker)
  markers.bar_import(string.sub(marker, name_at), id, kept_until)
end

local function bar_lost_import(id)
  local marker = redis.call("GET", partition.base .. layout.REAPPLIED_KEY .. id)
  if marker then
    bar_import(id, marker)
  end
end

local function revoke(id, reason)
  local raw, user = read_live(id)
  if raw then
    endings.revoke(id, user, raw, reason)
  else
    bar_lost_import(id)
  end
end

local function revoke_many(user, reason_and_ids)
  local reason, all_ids = string.match(reason_and_ids, "^(%S*) (.*)$")
  local stored_ids = {}
  for at = 1, #all_ids, layout.ID_BYTES do
    local id = string.sub(all_ids, at, at + layout.ID_BYTES - 1)
    if redis.call("EXISTS", partition.base .. layout.RECORD_KEY .. id) == 1 then
      stored_ids[#stored_ids + 1] = id
    else
      bar_lost_import(id)
    end
  end
  revocations.revoke(user, stored_ids, reason)
end

--- A logout, or a revocation by id, found no session because Redis had lost its login. That may be back now.
local function revoke_lost(id_and_realm, hash)
  local id = string.sub(id_and_realm, 1, layout.ID_BYTES)
  local raw, user, secrets = read_live(id)
  if raw and id .. realms.of(user) == id_and_realm and (hash == "" or tokens.match(secrets, hash)) then
    endings.revoke(id, user, raw, hash == "" and "admin" or "logout")
  end
end

--- The same for all of a user's sessions up to a time.
local function revoke_user(user, time_and_except)
  local time, except_at = struct.unpack(layout.TIME, time_and_except)
  local except = string.sub(time_and_except, except_at)
  revocations.revoke_all(user, "admin", function(id)
    local start = records.try_read_start(id)
    return id == except or not start or struct.unpack(layout.CREATED, start, layout.CREATED_AT) >= time
  end)
end

--- An end event that is deferred would come after the erasure, so it loses its session's final state.
local function erase_user(user, packed_time, number)
  if erased.since(user, number) then
    return
  end
  local time = struct.unpack(layout.TIME, packed_time)
  revoke_user(user, packed_time)
  for _, id in ipairs(redis.call("ZRANGE", keys.of_user(layout.INDEX_KEY, user), "0", "-1")) do
    local deferred_key = partition.base .. layout.DEFERRED_KEY .. id
    local start = redis.call("GETRANGE", deferred_key, "0", layout.LAST_HEADER_OFFSET)
    if record.has_header(start) and struct.unpack(layout.CREATED, start, layout.CREATED_AT) <= time then
      redis.call("UNLINK", deferred_key)
      redis.call("SET", partition.base .. layout.CAUSE_KEY .. id, endings.pack_cause({
        type = "session.revoked", reason = "admin", actor = partition.actor }), "XX", "KEEPTTL") -- without its note
    end
  end
  erased.user(user, { time = time, number = number })
end

--- Gives the events of the entry's other items their operator and note.
local function set_remark(_, remark)
  partition.remark = remark
end

local function rotate(id, secrets)
  local raw, user, held = read_live(id)
  local replaced_hash = string.sub(secrets, layout.PREVIOUS_HASH_AT, layout.GRACE_AT - 1)
  if not raw then
    bar_lost_import(id)
  elseif string.sub(held, 1, layout.PREVIOUS_HASH_AT - 1) == replaced_hash then
    sessions.rotate(id, user, raw, secrets, nil)
  end
end

local function shorten(id, idle)
  local raw, user = read_live(id)
  if raw and tonumber(idle) < struct.unpack(layout.IDLE, raw, layout.IDLE_AT) then
    local numbers = record.numbers_after(raw, nil, 1, idle)
    log.append({ type = "session.updated", session = id, user = user, detail = "shortened",
      data = record.of_change(numbers, "") })
    schedule.shorten(id, user, sessions.save(id, numbers .. string.sub(raw, #numbers + 1)), idle)
  end
end

local function lock(user, stored, number)
  if not locks.claim_change(user, number) then
    return
  elseif erased.since(user, number) then -- the lock still counts, but its reason and note must not come back
    stored = string.sub(stored, 1, layout.LOCK_REASON_AT - 1)
    partition.remark = string.match(partition.remark, "^.-" .. layout.OPERATOR_END) or ""
  end
  local ends = stored ~= "" and select(2, struct.unpack(layout.TWO_TIMES, stored)) -- false for an unlock
  local is_in_force = ends == 0 or ends and ends > partition.now
  if is_in_force then
    revocations.revoke_all(user, "locked")
    locks.write(user, stored, locks.read(user) ~= stored)
  elseif redis.call("EXISTS", keys.of_user(layout.LOCK_KEY, user)) == 1 then
    locks.remove(user)
  end
end

local function cancel_alias(name, value)
  local kept_until, alias_at = struct.unpack(layout.TIME, value)
  redis.call("SET", partition.base .. name, string.sub(value, alias_at), "NX", "PXAT", partition.int(kept_until))
  journal.add(layout.ITEM_ALIAS, name, value)
end

local function raise_not_before(user, times)
  not_before.raise(user, struct.unpack(layout.TWO_TIMES, times))
end

local function link(name, value)
  local kept_until, member_at = struct.unpack(layout.TIME, value)
  links.add(name, string.sub(value, member_at), kept_until, true)
end

local function cut_off(scope, time)
  cutoffs.raise(scope, tonumber(time))
end

---@param entry string
---@param at integer where its items begin
---@param number integer the entry's
function replay.items(entry, at, number)
  local by_kind = {
    [layout.ITEM_REVOKE] = revoke, [layout.ITEM_ROTATE] = rotate, [layout.ITEM_SHORTEN] = shorten,
    [layout.ITEM_LOCK] = lock, [layout.ITEM_CUTOFF] = cut_off, [layout.ITEM_IMPORT] = import,
    [layout.ITEM_REVOKE_LOST] = revoke_lost, [layout.ITEM_REVOKE_USER] = revoke_user,
    [layout.ITEM_BAR_IMPORT] = bar_import, [layout.ITEM_ALIAS] = cancel_alias,
    [layout.ITEM_NOT_BEFORE] = raise_not_before, [layout.ITEM_LINK] = link, [layout.ITEM_REVOKE_MANY] = revoke_many,
    [layout.ITEM_ERASE_USER] = erase_user, [layout.ITEM_ERASE_VISITOR] = erased.visitor,
    [layout.ITEM_REMARK] = set_remark,
  }
  while at <= #entry do
    local kind, name, value
    kind, name, value, at = struct.unpack(layout.JOURNAL_ITEM, entry, at)
    if by_kind[kind] then -- a later release may add kinds
      by_kind[kind](name, value, number)
    end
  end
  partition.remark = ""
end

return replay
