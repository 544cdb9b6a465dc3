#!lua flags=allow-oom
-- Ends a session whose successor is in another partition. Only one successor gets its record from here.
-- Inputs:
--   id          id
--   hash        string  of its token
--   successor   id
--   repeatable  bool    whether to keep the record for a repeat of the call with the same successor
--   browser     bool    whether it is a browser's login, whose second click needs a visitor's record
--   renewal     bool    whether it is a browser's change of user, which a logout follows
-- Reply:
--   record  string
-- Refusals: not_found.
-- Events: session.revoked (replaced, unindexed, token_reuse).
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local fields = require("fields")
local realms = require("realms")
local markers = require("markers")
local sessions = require("sessions")
local erased = require("erased")

local id, hash, successor, repeatable, browser, renewal = partition.inputs()

local handover = partition.base .. layout.HANDOVER_KEY .. id .. successor
local held = redis.call("GET", handover)
local is_erased = held == ""
local raw, user = sessions.open(id, hash)
if not raw then
  return held and not is_erased and { "ok", held } or { "not_found" }
end

if realms.is_anonymous(user) then
  markers.replace(id, user, raw, successor, browser == "1" and "click" or nil)
else
  markers.replace(id, user, raw, successor, renewal == "1" and "switch" or nil)
end
if is_erased then
  -- Rare: the successor's user was erased in the middle of the login.
  erased.visitor(id, successor)
elseif repeatable == "1" then
  -- A user's data never carries over to another partition, and an erasure could not find it here.
  local kept = realms.is_anonymous(user) and raw or fields.impersonal(raw)
  local kept_for = browser == "1" and layout.REPLACED_TIME or layout.REPEAT_TIME
  redis.call("SET", handover, record.with_secrets(kept, ""), "PX", kept_for)
end
return { "ok", raw }
