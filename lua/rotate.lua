#!lua flags=allow-oom
-- Gives a session a new secret. The previous token, within its grace, changes nothing and gets the
-- salt that was used before, from which the caller derives the same new token.
-- Inputs:
--   id         id
--   hash       string    of the token shown
--   next_hash  string    of the token that the caller derived from that one and the salt
--   salt       string
--   grace      duration  for which the token shown goes on working
-- Reply:
--   record  string
--   salt    string
-- Refusals: not_found, rate_limited.
-- Events: session.rotated; session.revoked (unindexed, token_reuse).
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local tokens = require("tokens")
local allowance = require("allowance")
local sessions = require("sessions")

local id, hash, next_hash, salt, grace = partition.inputs()

local raw, user, token = sessions.open(id, hash)
if not raw then
  return { "not_found" }
end
local _, secrets = record.user_and_secrets(raw)
if token == "previous" then
  return { "ok", raw, string.sub(secrets, layout.SALT_AT) }
elseif allowance.is_counting and allowance.is_spent(id, user, "session.rotated") then
  return { "rate_limited" }
end

secrets = tokens.rotate(secrets, next_hash, salt, tonumber(grace))
return { "ok", sessions.rotate(id, user, raw, secrets, partition.now), salt }
