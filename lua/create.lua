#!lua
-- Creates a session, in place of another of this partition if old_id is given. With a marker it
-- does so once: a repeat changes nothing, and hears of the session that the first call made.
-- Inputs:
--   id            id      of the new session
--   user          string
--   flags         string  its record up to the times
--   rest          string  its record after the times
--   event         string  the same, as its event shows it
--   max_sessions  int     live sessions of its policy that the user may have
-- Options:
--   rejects      bool    at that limit, refuse the login and do not evict the oldest
--   old_id       id      of the session to replace
--   old_hash     string  of that session's token
--   carry        bool    that session's attributes may carry over, under its own
--   removed      string  the attributes that must not carry over, as a patch that removes them
--   require_old  bool    create nothing unless that session is live
--   replay_only  bool    create nothing, and only answer a repeat
--   marker       string  the name of the marker, if the call may be repeated
--   salt         string  for the marker: from it a repeat derives the same token
--   unfinished   string  for the marker: what is left to do in another partition
--   continues    bool    it takes the place of a user's session, and nobody has logged in
--   visitor      id      of a visitor's session that it replaces in another partition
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
local realms = require("realms")
local privacy = require("privacy")
local log = require("log")
local allowance = require("allowance")
local markers = require("markers")
local logins = require("logins")
local index = require("index")
local limit = require("limit")
local clicks = require("clicks")
local keys = require("keys")
local journal = require("journal")
local not_before = require("not_before")

local id, user, flags, rest, event, max_sessions = partition.inputs()
local options, now = partition.options(6), partition.now
local is_anonymous = realms.is_anonymous(user)

-- Answer a repeat, or refuse the login.
local lock_key = keys.of_user(layout.LOCK_KEY, user)
local marker_key = options.marker and partition.base .. options.marker
if redis.call("EXISTS", lock_key, partition.base .. layout.RECORD_KEY .. id, marker_key or lock_key) > 0 then
  -- Rare
  local first = options.marker and markers.read(options.marker)
  if first then
    return logins.replay(first)
  end
  return { redis.call("EXISTS", lock_key) == 1 and "user_locked" or "id_taken" }
elseif options.proven and tonumber(options.proven) > now + layout.CLOCK_SKEW then
  return { "proven_in_future" }
elseif options.rests_on then
  -- Rare
  if not_before.refuses(user, tonumber(options.rests_on), tonumber(options.kept)) then
    return { "revoked" }
  end
end

-- Find the session to replace.
local old
if options.old_id then
  -- Rare
  old = logins.open_old(user, options)
end
if options.replay_only or options.require_old and not old then
  return { "not_found" }
end

-- Look at the user's other sessions.
local index_key = not is_anonymous and keys.of_user(layout.INDEX_KEY, user)
local newest_score = index_key and redis.call("ZRANGE", index_key, "-1", "-1", "WITHSCORES")[2]
local is_at_limit, suspects, first_click
if newest_score then
  -- Rare
  local size
  size, suspects = limit.sample(index_key)
  first_click = options.click and size < layout.MAX_SESSIONS and clicks.first(options.click)
  is_at_limit = not first_click and size >= tonumber(max_sessions)
end

-- Build the record.
if options.click then
  -- Rare
  flags = record.with_flags(flags, first_click and layout.SPARE or layout.UNPRESENTED, 0)
end
-- A cutoff must not end a later login, even if the clock has been set back behind it.
local created = options.created or now > partition.cutoff and now or partition.cutoff + 1
local seen = options.seen and math.min(options.seen, now) or now
local front = flags .. struct.pack(layout.CREATED_AND_SEEN, created, seen)
local raw, event_data = front .. rest, front .. event
local carried = old and old.carries or false
if carried then
  -- Rare
  local refusal
  raw, refusal = logins.carry_over(raw, old, options.removed)
  if refusal then
    return { refusal }
  end
  event_data = privacy.for_event(raw, false)
end
local deadline, _, absolute_deadline = record.deadline(raw)
if options.created and now >= deadline then
  return { "ended" }
elseif allowance.is_counting then
  -- Rare: the partition is busy.
  if allowance.is_spent(old and old.id or id, user, not options.require_old and "session.created" or nil) then
    return { "rate_limited" }
  end
end

-- End the sessions that must make room.
local ended = old and not realms.is_anonymous(old.user) and old.id or ""
if is_at_limit then
  -- Rare
  local login = { user = user, policy = record.policy(raw), max = tonumber(max_sessions), evicts = not options.rejects }
  local evicted = limit.make_room(login, old and old.user == user and old)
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
  logins.replace_old(old, id, user, options)
end

-- Store the session.
local visitor = old and realms.is_anonymous(old.user) and old.id or options.visitor
log.append({ type = "session.created", session = id, user = user, detail = visitor, data = event_data,
  reason = options.created and layout.IMPORT or options.continues and layout.RENEWAL })
records.write(id, raw, deadline)
if index_key then
  local may_be_emptied = is_at_limit or suspects or old
  local has_entries = newest_score and (not may_be_emptied or redis.call("EXISTS", index_key) == 1)
  index.add(index_key, id, absolute_deadline, newest_score, has_entries)
end

-- Leave what a second click or a repeat will look for.
if options.click then
  -- Rare
  clicks.remember(options.click, id, first_click)
end
if options.marker then
  markers.create(marker_key, id, options.salt or "", options.created and absolute_deadline or now + layout.REPEAT_TIME)
  if carried or ended ~= "" or options.unfinished then
    -- Rare
    markers.update(options.marker, { carried = carried, ended = ended, unfinished = options.unfinished or "" })
  end
  if options.created then
    -- Rare
    journal.add(layout.ITEM_IMPORT, id, struct.pack(layout.TIME, absolute_deadline) .. options.marker)
  end
end
return { "ok", raw, carried, ended }
