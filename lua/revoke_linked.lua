#!lua flags=allow-oom
-- Ends those of a user's sessions that rest on a provider's session, or that an impersonator holds.
-- Inputs:
--   user          string
--   reason        string
--   issuer        string  empty for any
--   subject       string  empty for any
--   sid           string  empty for any
--   impersonator  string  empty for any
--   except        id      a session to keep
-- Reply:
--   revoked  int  live sessions
-- Refusals: unreadable, after it has ended all the sessions that it can read.
-- Events: session.revoked (the reason given), session.expired.
local layout = require("layout")
local partition = require("partition")
local fields = require("fields")
local index = require("index")

local user, reason, issuer, subject, sid, impersonator, except = partition.inputs()

local function has(raw, tag, value)
  return value == "" or fields.values(raw, tag)[value]
end

local function is_kept(id, raw)
  return id == except or raw and not (has(raw, layout.TAG_ISSUER, issuer) and has(raw, layout.TAG_SUBJECT, subject)
    and has(raw, layout.TAG_SID, sid) and has(raw, layout.TAG_IMPERSONATOR, impersonator))
end

return { index.revoke_all(user, reason, is_kept) }
