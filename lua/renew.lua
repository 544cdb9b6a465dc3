#!lua
-- Gives a live session a new id and a new token. Its deadlines, policy, client, fields and place in its
-- user's index stay. A repeat changes nothing, and hears of the session that the first call made.
-- Inputs:
--   id        id
--   hash      string  of its token
--   new_id    id      in the same partition
--   new_hash  string
--   patch     string  for its attributes
--   marker    string  the name of the marker
--   salt      string  for the marker: from it a repeat derives the same token
-- Options:
--   drop          bool    leave the old attributes behind
--   idle          int     a new idle timeout, in seconds
--   absolute      int     a new absolute timeout, in seconds
--   fields        string  in place of its own
--   linked        bool    it is listed in a link
--   private       bool    keep its values out of events from now on
--   final_prefix  string  the attributes that its end event shows all the same
-- Reply:
--   record    string
--   first_id  id      only for a repeat: the id of the new session
--   salt      string  only for a repeat: the first call's
-- Refusals: not_found, ended, id_taken, too_many_keys, too_many_bytes, rate_limited.
-- Events: session.revoked (replaced, unindexed, token_reuse), session.created.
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
local clicks = require("clicks")
local keys = require("keys")
local tally = require("tally")

local id, hash, new_id, new_hash, patch, marker, salt = partition.inputs()
local options = partition.options(7)

-- Answer a repeat, or refuse the renewal.
local first = markers.read(marker)
if first then
  local raw = sessions.open(first.id, "")
  return raw and { "ok", raw, first.id, first.salt } or { "ended" }
end
local old, user = sessions.open(id, hash)
if not old then
  return { "not_found" }
elseif redis.call("EXISTS", partition.base .. layout.RECORD_KEY .. new_id) == 1 then
  return { "id_taken" }
end
local merged, refusal = attributes.merge(options.drop and "" or fields.attributes(old), patch)
if refusal then
  return { refusal }
elseif allowance.is_counting and allowance.is_spent(id, user) then
  return { "rate_limited" }
end

-- Build the new record.
local numbers = record.numbers_after(old, partition.now, 0, options.idle, options.absolute)
local raw = record.with_secrets(fields.with_attributes(record.with_numbers(old, numbers), merged), new_hash)
if options.fields then
  raw = fields.replace(raw, options.fields)
end
if options.linked then
  raw = record.with_flags(raw, layout.LINKED, 0)
end
if options.private then
  old = privacy.impose(old, options.final_prefix)
  raw = privacy.impose(raw, options.final_prefix)
end

-- Store it in the old one's place. Ending the old one can delete the index, so that is read first.
local index_key = keys.of_user(layout.INDEX_KEY, user)
local score = not realms.is_anonymous(user) and redis.call("ZSCORE", index_key, id)
local index_until = score and redis.call("PEXPIRETIME", index_key)
markers.replace(id, user, old, new_id, "renewal")
log.append({ type = "session.created", session = new_id, user = user, detail = realms.is_anonymous(user) and id,
  reason = layout.RENEWAL, data = privacy.for_event(raw, false) })
records.write(new_id, raw, (record.deadline(raw)))
if score then
  redis.call("ZADD", index_key, score, new_id)
  redis.call("PEXPIREAT", index_key, partition.int(math.max(index_until, index.needed_until(raw))))
  tally.forget(user)
end

-- Leave what a second click or a repeat will look for.
if record.has_flag(raw, layout.SPARE) then
  clicks.renewed(id, new_id)
end
markers.create(partition.base .. marker, new_id, salt, partition.now + layout.REPEAT_TIME)
return { "ok", raw }
