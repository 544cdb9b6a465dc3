#!lua flags=allow-oom
-- Ends those of a user's sessions that rest on a provider's session.
-- Inputs:
--   user     string
--   issuer   string
--   subject  string  empty for any
--   sid      string  empty for any
-- Reply:
--   revoked  int  live sessions
-- Refusals: unreadable, after it has ended all the sessions that it can read.
-- Events: session.revoked (upstream), session.expired.
local layout = require("layout")
local partition = require("partition")
local fields = require("fields")
local index = require("index")

local user, issuer, subject, sid = partition.inputs()

local function has(raw, tag, value)
  return value == "" or fields.values(raw, tag)[value]
end

local function is_kept(_, raw)
  return raw and not (has(raw, layout.TAG_ISSUER, issuer) and has(raw, layout.TAG_SUBJECT, subject)
    and has(raw, layout.TAG_SID, sid))
end

return { index.revoke_all(user, "upstream", is_kept) }
