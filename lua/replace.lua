#!lua flags=allow-oom
-- Ends a session whose successor is in another partition. Only one successor gets its record from here.
-- Inputs:
--   id          id
--   hash        string  of its token
--   successor   id
--   repeatable  bool    whether to keep the record for a repeat of the call with the same successor
--   browser     bool    whether to keep a visitor's record for a second click
-- Reply:
--   record  string
-- Refusals: not_found.
-- Events: session.revoked (replaced, unindexed, token_reuse).
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local realms = require("realms")
local markers = require("markers")
local sessions = require("sessions")

local id, hash, successor, repeatable, browser = partition.inputs()

local handover = partition.base .. layout.HANDOVER_KEY .. id .. successor
local raw, user = sessions.open(id, hash)
if not raw then
  raw = redis.call("GET", handover)
  return raw and { "ok", raw } or { "not_found" }
end

markers.replace(id, user, raw, successor, browser == "1" and realms.is_anonymous(user) and "click" or nil)
if repeatable == "1" then
  redis.call("SET", handover, record.with_secrets(raw, ""), "PX", layout.REPEAT_TIME)
end
return { "ok", raw }
