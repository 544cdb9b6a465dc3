#!lua flags=allow-oom
-- Ends those of a user's sessions that rest on a provider's session, or that an impersonator holds. It has to read
-- each record, so it looks at one page of the index. A renewal keeps its score and a login gets a higher one,
-- so no session can move to a page that has been passed.
-- Inputs:
--   user          string
--   after         int     the score after which the page begins
--   reason        string
--   issuer        string  empty for any
--   subject       string  empty for any
--   sid           string  empty for any
--   impersonator  string  empty for any
--   except        id      a session to keep
--   proven_by     time    keep the sessions whose user authenticated later; 0 for none
-- Reply:
--   revoked     int   live sessions
--   unreadable  bool  whether it left a record that it cannot read
--   next        int   the score after which the next page begins; 0 if this was the last
-- Events: session.revoked (the reason given), session.expired.
local layout = require("layout")
local partition = require("partition")
local records = require("records")
local fields = require("fields")
local revocations = require("revocations")
local keys = require("keys")

local user, after, reason, issuer, subject, sid, impersonator, except, proven_by = partition.inputs()
proven_by = tonumber(proven_by)

local function has(raw, tag, value)
  return value == "" or fields.values(raw, tag)[value]
end

local function authenticated_at(raw)
  local packed = next((fields.values(raw, layout.TAG_AUTHENTICATED_AT)))
  return (struct.unpack(layout.TIME, packed or string.sub(raw, layout.CREATED_AT)))
end

local function matches(raw)
  return has(raw, layout.TAG_ISSUER, issuer) and has(raw, layout.TAG_SUBJECT, subject)
    and has(raw, layout.TAG_SID, sid) and has(raw, layout.TAG_IMPERSONATOR, impersonator)
    and (proven_by == 0 or authenticated_at(raw) <= proven_by)
end

local index_key = keys.of_user(layout.INDEX_KEY, user)
local page = redis.call("ZRANGE", index_key, "(" .. after, "+inf", "BYSCORE", "LIMIT", "0", layout.ENDINGS_PER_SCRIPT)
local is_full = #page == layout.ENDINGS_PER_SCRIPT
local next_after = is_full and tonumber(redis.call("ZSCORE", index_key, page[#page])) or 0

local ids = {}
for _, id in ipairs(page) do
  local raw = records.try_read(id)
  if id ~= except and (not raw or matches(raw)) then
    ids[#ids + 1] = id
  end
end
local result = revocations.revoke(user, ids, reason)
return { "ok", result.revoked, result.unreadable, next_after }
