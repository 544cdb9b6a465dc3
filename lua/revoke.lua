#!lua flags=allow-oom
-- Ends one session of the caller's realm, if it meets each condition that is given. A token whose
-- session has been renewed ends the renewed one.
-- Inputs:
--   id           id
--   reason       string
-- Options:
--   hash         string  a condition: of its current or previous token, even after the grace
--   owner        string  a condition: its user
--   not_owner    string  a condition: a user whose it is not
--   spare_after  time    a condition: it was not created between this time and now
-- Reply:
--   created  time
--   now      time
-- Refusals: not_found, also for a session that had expired.
-- Events: session.revoked (the reason given), session.expired.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local realms = require("realms")
local markers = require("markers")
local tokens = require("tokens")
local endings = require("endings")

local id, reason = partition.inputs()
local options, now = partition.options(2), partition.now

local raw = records.read(id)
if not raw and options.hash then
  -- Rare
  id, options.hash = markers.follow(id, options.hash), nil
  raw = records.read(id)
end
if not raw then
  return { "not_found" }
end
local user, secrets = record.user_and_secrets(raw)
local created = struct.unpack(layout.CREATED, raw, layout.CREATED_AT)
if not realms.is_callers(user)
  or options.hash and not tokens.match(secrets, options.hash)
  or options.owner and user ~= options.owner
  or user == options.not_owner
  or options.spare_after and created > tonumber(options.spare_after) and created <= now then
  return { "not_found" }
elseif now >= record.deadline(raw) then
  -- Rare
  endings.reap(id, user, raw, "request")
  return { "not_found" }
end

endings.revoke(id, user, raw, reason)
return { "ok", created, now }
