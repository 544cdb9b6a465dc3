-- Opening and changing one session.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local fields = require("fields")
local realms = require("realms")
local privacy = require("privacy")
local tokens = require("tokens")
local attributes = require("attributes")
local log = require("log")
local endings = require("endings")
local keys = require("keys")
local journal = require("journal")

local sessions = {}

--- Revoke-all cannot see a session that its user's index lacks, so such a session must not live on.
---@param id string
---@param user string
---@return boolean
function sessions.is_unindexed(id, user)
  return not realms.is_anonymous(user) and not redis.call("ZRANK", keys.of_user(layout.INDEX_KEY, user), id)
end

--- The live session of the caller's realm that a token's hash opens; an empty hash opens it by id alone.
--- It ends a session that is unindexed, or whose stale token was shown against its policy.
---@param id string
---@param hash string
---@return string? raw
---@return string? user
---@return "current"|"previous"|nil token
function sessions.open(id, hash)
  local raw = records.read(id)
  if not raw or partition.now >= record.deadline(raw) then
    return nil
  end
  local user, secrets = record.user_and_secrets(raw)
  if not realms.is_callers(user) then
    return nil
  end
  local token = hash == "" and "current" or tokens.match(secrets, hash)
  local unindexed = token and sessions.is_unindexed(id, user)
  if unindexed or token == "stale" then
    -- Rare
    if unindexed or record.has_flag(raw, layout.REVOKE_ON_REUSE) then
      endings.revoke(id, user, raw, unindexed and "unindexed" or "token_reuse")
    end
    return nil
  end
  return token and raw, user, token
end

---@param id string
---@param raw string
---@return string stored
function sessions.save(id, raw)
  if string.byte(raw, layout.SECRETS_LENGTH_AT) >= layout.SALT_AT then
    -- Rare: the token has just been rotated.
    local _, secrets = record.user_and_secrets(raw)
    raw = record.with_secrets(raw, tokens.without_spent_salt(secrets))
  end
  records.write(id, raw, (record.deadline(raw)))
  return raw
end

--- Gives a session new secrets, appends its event and saves it.
---@param id string
---@param user string
---@param raw string
---@param secrets string
---@param seen_now integer? the time, if that slides the session
---@return string stored
function sessions.rotate(id, user, raw, secrets, seen_now)
  raw = record.with_secrets(raw, secrets)
  local numbers = record.numbers_after(raw, seen_now, 1)
  log.append({ type = "session.rotated", session = id, user = user, data = record.of_change(numbers, "") })
  journal.add(layout.ITEM_ROTATE, id, secrets)
  return sessions.save(id, record.with_numbers(raw, numbers))
end

--- Merges a patch into the attributes, appends its event and saves the session.
---@param id string
---@param user string
---@param raw string
---@param numbers string from record.numbers_after
---@param patch string
---@param detail "shortened"? if the numbers shorten the idle timeout
---@return string? stored
---@return "too_many_keys"|"too_many_bytes"|nil refusal
function sessions.patch(id, user, raw, numbers, patch, detail)
  local fields_end = fields.last_byte(raw)
  local merged, refusal = attributes.merge(string.sub(raw, fields_end + 1), patch)
  if not merged then
    return nil, refusal
  end
  log.append({ type = "session.updated", session = id, user = user, detail = detail,
    data = record.of_change(numbers, privacy.shown(raw, patch)) })
  return sessions.save(id, numbers .. string.sub(raw, layout.POLICY_LENGTH_AT, fields_end) .. merged)
end

return sessions
