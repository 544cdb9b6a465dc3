#!lua
-- Creates a session, in place of another of this partition if old_id is given. With a marker it
-- does so once: a repeat changes nothing, and hears of the session that the first call made.
-- Inputs:
--   id            id      of the new session
--   user          string
--   middle        string  its record from after the times up to the attributes
--   public        string  the same without the secrets, for its event
--   own           string  its attributes
--   flags         string  its record up to the times
--   max_sessions  int     live sessions of its policy that the user may have
-- Options:
--   rejects      bool    at that limit, refuse the login and do not evict the oldest
--   old_id       id      of the session to replace
--   old_hash     string  of that session's token
--   carry        bool    that session's attributes may carry over, under its own
--   removed      string  the attributes that must not carry over, as a patch that removes them
--   require_old  bool    create nothing unless that session is live
--   marker       string  the name of the marker, if the call may be repeated
--   salt         string  for the marker: from it a repeat derives the same token
--   unfinished   string  for the marker: what is left to do in another partition
--   created      time    when an imported session began
--   seen         time    when an imported session was last used
--   rests_on     time    of an earlier authentication; a later revocation of the user refuses the login
--   kept         duration  for which a revocation refuses an authentication of unknown age
--   proven       time    when the user authenticated, if the caller said so
--   click        string  for a browser's login: the name of the marker that both clicks of a double click name
--   renewal      bool    the login is a browser's change of privilege, which a logout must follow
-- Reply:
--   record      string
--   carried     bool    whether attributes carried over
--   ended       id      one of the users' sessions that it replaced or evicted, if any
--   first_id    id      only for a repeat: the id of the session
--   salt        string  only for a repeat: the first call's
--   unfinished  string  only for a repeat: the first call's, unless finish.lua has run
-- Refusals: user_locked, session_limit, too_many_keys, too_many_bytes, id_taken, not_found, ended, rate_limited,
--   proven_in_future, revoked.
-- Events: session.revoked (replaced, limit), session.expired, session.created.
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local fields = require("fields")
local realms = require("realms")
local privacy = require("privacy")
local attributes = require("attributes")
local log = require("log")
local allowance = require("allowance")
local markers = require("markers")
local sessions = require("sessions")
local index = require("index")
local limit = require("limit")
local clicks = require("clicks")
local keys = require("keys")
local journal = require("journal")
local not_before = require("not_before")

local id, user, middle, public, own, flags, max_sessions = partition.inputs()
local options, now = partition.options(7), partition.now

if options.marker then
  -- Rare
  local first = markers.read(options.marker)
  if first then
    -- Rare: a repeat.
    local raw = sessions.open(first.id, "")
    return raw and { "ok", raw, first.carried, first.ended, first.id, first.salt, first.unfinished } or { "ended" }
  end
end

local lock = keys.of_user(layout.LOCK_KEY, user) -- there is none for the anonymous
if redis.call("EXISTS", lock, partition.base .. layout.RECORD_KEY .. id) > 0 then
  return { redis.call("EXISTS", lock) == 1 and "user_locked" or "id_taken" }
elseif options.proven and tonumber(options.proven) > now + layout.CLOCK_SKEW then
  return { "proven_in_future" }
elseif options.rests_on then
  -- Rare
  if not_before.refuses(user, tonumber(options.rests_on), tonumber(options.kept)) then
    return { "revoked" }
  end
end

local old, old_user, carried, refusal = nil, nil, false, nil
if options.old_id then
  -- Rare: an old session of this partition.
  old, old_user = sessions.open(options.old_id, options.old_hash)
  -- An impersonation's attributes hold the way back, which only a session that names the impersonator may have.
  local is_own = old and old_user == user
    and (options.require_old ~= nil or not next(fields.values(old, layout.TAG_IMPERSONATOR)))
  carried = old and options.carry and (realms.is_anonymous(old_user) or is_own) or false
  if carried then
    own, refusal = attributes.merge(fields.attributes(old), own .. (options.removed or ""))
    flags = record.has_flag(old, layout.PRIVATE) and privacy.impose(flags) or flags
  end
end
if refusal or options.require_old and not old then
  return { refusal or "not_found" }
end

local index_key = keys.of_user(layout.INDEX_KEY, user)
local ended = old and not realms.is_anonymous(old_user) and options.old_id or ""
local newest = not realms.is_anonymous(user) and redis.call("ZRANGE", index_key, "-1", "-1", "WITHSCORES")[2]
local size, suspects, first_click = 0, nil, nil
if newest then
  -- Rare: the user has other sessions.
  size, suspects = limit.sample(index_key)
  first_click = options.click and size < layout.MAX_SESSIONS and clicks.first(options.click) or nil
end
if options.click then
  flags = record.with_flags(flags, first_click and layout.SPARE or layout.UNPRESENTED, 0)
end

-- The clock can be behind a cutoff, which is not meant for a later login.
local created = options.created or now > partition.cutoff and now or partition.cutoff + 1
local front = flags .. struct.pack(layout.CREATED_AND_SEEN, created, math.min(options.seen or now, now))
local raw = front .. middle .. own
if options.created and now >= record.deadline(raw) then
  return { "ended" }
elseif allowance.is_counting then
  -- Rare: the partition is busy.
  if allowance.is_spent(old and options.old_id or id, user, not options.require_old and "session.created" or nil) then
    return { "rate_limited" }
  end
end

local at_limit = newest and not first_click and size >= tonumber(max_sessions)
if at_limit then
  -- Rare
  local evicted = limit.make_room({ user = user, policy = record.policy(raw), max = tonumber(max_sessions),
    evicts = not options.rejects },
    old and old_user == user and { id = options.old_id, raw = old })
  if not evicted then
    return { "session_limit" }
  end
  ended = evicted ~= "" and evicted or ended
elseif suspects then
  -- Rare: the janitor is behind.
  limit.reap(user, suspects)
end
if old then
  -- Rare
  local is_click = options.click and (realms.is_anonymous(old_user) or carried)
  local renewal = options.renewal and (old_user == user and "renewal" or not realms.is_anonymous(old_user) and "switch")
  markers.replace(options.old_id, old_user, old, id, renewal or is_click and "click" or nil)
end

log.append({ type = "session.created", session = id, user = user, data = front .. public .. privacy.shown(front, own) })
records.write(id, raw)
if not realms.is_anonymous(user) then
  local may_be_emptied = at_limit or suspects or old
  index.add(index_key, id, raw, newest, newest and (not may_be_emptied or redis.call("EXISTS", index_key) == 1))
end
if options.click then
  clicks.remember(options.click, id, first_click)
end
if options.marker then
  -- Rare
  local kept_until = options.created and select(3, record.deadline(raw)) or now + layout.REPEAT_TIME
  markers.write(options.marker,
    { id = id, salt = options.salt, carried = carried, ended = ended, unfinished = options.unfinished }, kept_until)
  if options.created then
    -- Rare
    journal.add(layout.ITEM_IMPORT, id, struct.pack(layout.TIME, kept_until) .. options.marker)
  end
end
return { "ok", raw, carried, ended }
