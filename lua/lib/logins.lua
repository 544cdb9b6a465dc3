-- The steps of create.lua that most logins do without.
local layout = require("layout")
local record = require("record")
local fields = require("fields")
local realms = require("realms")
local privacy = require("privacy")
local attributes = require("attributes")
local markers = require("markers")
local sessions = require("sessions")

local logins = {}

---@alias OldSession {id: string, raw: string, user: string, carries: boolean}

--- The reply to a repeat of a login.
---@param first Marker that the first call left
---@return table
function logins.replay(first)
  local raw = sessions.open(first.id, "")
  if not raw then
    return { "ended" }
  end
  return { "ok", raw, first.carried, first.ended, first.id, first.salt, first.unfinished }
end

--- The live session that a login replaces.
---@param user string who logs in
---@param options table<string, string> of create.lua
---@return OldSession?
function logins.open_old(user, options)
  local raw, old_user = sessions.open(options.old_id, options.old_hash)
  if not raw then
    return nil
  end
  -- An impersonation's attributes let it switch back to the impersonator. So they carry over only
  -- in a change of privilege, whose new session still names the impersonator.
  local is_impersonation = next((fields.values(raw, layout.TAG_IMPERSONATOR))) ~= nil
  local is_same_user = old_user == user and (options.require_old ~= nil or not is_impersonation)
  local carries = options.carry ~= nil and (realms.is_anonymous(old_user) or is_same_user)
  return { id = options.old_id, raw = raw, user = old_user, carries = carries }
end

--- A new record with the old session's attributes under its own.
---@param raw string
---@param old OldSession
---@param removed string? a patch that removes those that must not carry over
---@return string? raw
---@return "too_many_keys"|"too_many_bytes"|nil refusal
function logins.carry_over(raw, old, removed)
  local merged, refusal = attributes.merge(fields.attributes(old.raw), fields.attributes(raw) .. (removed or ""))
  if not merged then
    return nil, refusal
  end
  raw = fields.with_attributes(raw, merged)
  return record.has_flag(old.raw, layout.PRIVATE) and privacy.impose(raw) or raw
end

--- Ends the old session, and leaves what a later request of its browser will need.
---@param old OldSession
---@param id string of the new session
---@param user string of the new session
---@param options table<string, string> of create.lua
function logins.replace_old(old, id, user, options)
  local was_anonymous = realms.is_anonymous(old.user)
  local kind
  if options.renewal and old.user == user then
    kind = "renewal"
  elseif options.renewal and not was_anonymous then
    kind = "switch"
  elseif options.click and (was_anonymous or old.carries) then
    kind = "click"
  end
  markers.replace(old.id, old.user, old.raw, id, kind)
end

return logins
