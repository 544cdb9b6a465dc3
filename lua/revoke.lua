#!lua flags=allow-oom
-- Ends one session of the caller's realm, if it meets each condition that is given. A token whose
-- session has been renewed ends the renewed one.
-- Inputs:
--   id         id
--   reason     string
-- Options:
--   hash       string  a condition: of its current or previous token, even after the grace
--   owner      string  a condition: its user
--   not_owner  string  a condition: a user whose it is not
--   cut_off    bool    a condition: a cutoff has ended it, so that it only needs reaping
--   displaced  bool    its token reads as displaced, until that is logged out
--   follows    bool    follow renewals without a token, which an earlier call has checked
-- Reply:
--   switched_to  id  if nothing has ended yet, because the browser has become another user: that session
-- Refusals: not_found, also for a session that had expired.
-- Events: session.revoked (the reason given), session.expired.
local partition = require("partition")
local record = require("record")
local records = require("records")
local realms = require("realms")
local markers = require("markers")
local tokens = require("tokens")
local endings = require("endings")
local layout = require("layout")
local journal = require("journal")

local id, reason = partition.inputs()
local options = partition.options(2)

local raw = records.read(id)
if not raw and (options.hash or options.follows) then
  -- Rare
  if options.hash and markers.forget_displaced(id, options.hash) then
    return { "ok" }
  end
  local successor = markers.follow(id, options.hash)
  if successor ~= id then
    id, raw = successor, records.read(successor)
    options.hash = nil -- the token was that of the renewed session, and has been checked
  end
  local switched_to = not raw and markers.switched_to(id, options.hash)
  if switched_to then
    return { "ok", switched_to }
  end
end
if not raw then
  -- Rare
  local is_unconditional = not (options.owner or options.not_owner or options.cut_off)
  if is_unconditional and journal.is_after_failover() then -- Redis may have lost the login, and it may come back
    journal.add(layout.ITEM_REVOKE_LOST, id .. partition.realm, options.hash or "")
  end
  return { "not_found" }
end
local user, secrets = record.user_and_secrets(raw)
local token_matches = not options.hash or tokens.match(secrets, options.hash)
local owner_matches = (not options.owner or user == options.owner) and user ~= options.not_owner
if not (realms.is_callers(user) and token_matches and owner_matches) then
  return { "not_found" }
end
local deadline, cause = record.deadline(raw)
if partition.now >= deadline then
  -- Rare
  endings.reap(id, user, raw, "request")
  return { options.cut_off and cause == "admin" and "ok" or "not_found" }
elseif options.cut_off then
  return { "not_found" }
end

endings.revoke(id, user, raw, reason)
if options.displaced then
  -- Rare
  markers.displace(id, raw)
end
return { "ok" }
