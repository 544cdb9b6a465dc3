-- Short-lived keys that remember a login for requests that repeat it or come late.
-- internal/store/format/markers.go says what each is for. All of them expire by themselves.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local tokens = require("tokens")
local allowance = require("allowance")
local endings = require("endings")
local journal = require("journal")
local keys = require("keys")
local realms = require("realms")

local markers = {}

local MAX_RENEWALS = 1000 -- that one lookup follows
local MAX_PREVIOUS_IDS = 100 -- scrub.lua removes the records of any others

---@alias Marker {id: string, salt: string, carried: boolean, ended: string, unfinished: string}

--- The marker of a login or an import.
---@param name string
---@return Marker?
function markers.read(name)
  local held = redis.call("HMGET", partition.base .. name, "id", "salt", "carried", "ended", "unfinished")
  return held[1] and {
    id = held[1], salt = held[2] or "", carried = held[3] == "1", ended = held[4] or "", unfinished = held[5] or "",
  }
end

---@param key string
---@param id string of the new session
---@param salt string
---@param kept_until integer
function markers.create(key, id, salt, kept_until)
  redis.call("HSET", key, "id", id, "salt", salt)
  redis.call("PEXPIREAT", key, partition.int(kept_until))
end

--- Notes what a login has done beside making its session, and what it has left to do.
---@param name string of a marker that exists
---@param progress {carried: boolean, ended: string, unfinished: string}
function markers.update(name, progress)
  redis.call("HSET", partition.base .. name,
    "carried", progress.carried and "1" or "0", "ended", progress.ended, "unfinished", progress.unfinished)
end

--- Leaves an import's marker, unless it has one, so that create.lua never makes its session.
---@param name string
---@param id string that the import has claimed
---@param kept_until integer
function markers.bar_import(name, id, kept_until)
  redis.call("HSETNX", partition.base .. name, "id", id)
  redis.call("PEXPIREAT", partition.base .. name, partition.int(kept_until))
  journal.add(layout.ITEM_BAR_IMPORT, id, struct.pack(layout.TIME, kept_until) .. name)
end

--- Ends a session in favour of another, and leaves its token's hash for late requests to find.
---@param id string
---@param user string
---@param raw string
---@param successor string
---@param kind "renewal"|"switch"|"click"|nil a logout follows the first two; a second click needs the record
function markers.replace(id, user, raw, successor, kind)
  endings.revoke(id, user, raw, "replaced", successor)
  if allowance.is_counting then
    allowance.hand_over(id, user, successor)
  end
  local _, secrets = record.user_and_secrets(raw)
  local hashes = string.sub(secrets, 1, layout.SALT_AT - 1) -- the salt would give a token away
  redis.call("SET", partition.base .. layout.REPLACED_KEY .. partition.realm .. id, hashes, "PX", layout.REPLACED_TIME)
  if kind == "renewal" or kind == "switch" then
    local name = kind == "switch" and id .. layout.SWITCH_MARK or id
    redis.call("SET", partition.base .. layout.SUCCESSOR_KEY .. name, successor .. hashes, "PX", layout.REPEAT_TIME)
  elseif kind == "click" then
    local public = record.with_secrets(raw, "")
    redis.call("SET", partition.base .. layout.PREVIOUS_KEY .. id, public, "PX", layout.REPLACED_TIME)
    if not realms.is_anonymous(user) then
      local key = keys.of_user(layout.PREVIOUS_IDS_KEY, user)
      local ids = string.sub((redis.call("GET", key) or "") .. id, -MAX_PREVIOUS_IDS * layout.ID_BYTES)
      redis.call("SET", key, ids, "PX", layout.REPLACED_TIME)
    end
  end
end

--- Leaves a token's hash for as long as its session would have lived, so that its browser can be told why it ended.
---@param id string
---@param raw string
function markers.displace(id, raw)
  local _, secrets = record.user_and_secrets(raw)
  redis.call("SET", partition.base .. layout.REPLACED_KEY .. partition.realm .. id,
    string.sub(secrets, 1, layout.PREVIOUS_HASH_AT - 1) .. layout.DISPLACED_MARK,
    "PXAT", partition.int((record.deadline(raw))))
end

--- Removes what markers.displace has left of a token.
---@param id string
---@param hash string
---@return boolean was_displaced
function markers.forget_displaced(id, hash)
  local key = partition.base .. layout.REPLACED_KEY .. partition.realm .. id
  return redis.call("GET", key) == hash .. layout.DISPLACED_MARK and redis.call("DEL", key) == 1
end

---@param name string
---@param hash string? if given, the replaced session must have had that token
---@return string? successor
local function successor_of(name, hash)
  local held = redis.call("GET", partition.base .. layout.SUCCESSOR_KEY .. name)
  if held and (not hash or tokens.match(string.sub(held, layout.ID_BYTES + 1), hash)) then
    return string.sub(held, 1, layout.ID_BYTES)
  end
end

--- The session that has lately replaced this one, as an impersonation began or ended. It may be in any partition.
---@param id string
---@param hash string?
---@return string? id
function markers.switched_to(id, hash)
  return successor_of(id .. layout.SWITCH_MARK, hash)
end

--- The id that a session has after its recent renewals, which is its own if there were none.
---@param id string
---@param hash string? if given, only a token of the first session is followed
---@return string id
function markers.follow(id, hash)
  for step = 1, MAX_RENEWALS do
    local successor = successor_of(id, step == 1 and hash or nil)
    if not successor then
      break
    end
    id = successor
  end
  return id
end

return markers
