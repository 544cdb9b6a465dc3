#!lua flags=allow-oom
-- Checks a record, an index or a marker that a scan found, or the state for the log, the schedule or an erasure.
-- It also lists a lock, since format 1 listed none, and takes lost or ended ones off a list. Neither counts as a fault.
-- Inputs:
--   fix   bool    whether to mend what it finds; if not, it writes nothing
--   name  string  a key, without the part that all of the partition's keys share
-- Reply:
--   faults  []string  the kind of each fault found
--   more    bool      whether it has left faults for another call to mend
-- Events: session.expired, session.revoked (unindexed).
local layout = require("layout")
local partition = require("partition")
local record = require("record")
local records = require("records")
local realms = require("realms")
local head = require("head")
local endings = require("endings")
local sessions = require("sessions")
local index = require("index")
local schedule = require("schedule")
local keys = require("keys")
local lock_list = require("lock_list")

local MARKER_LIFETIMES = layout.MARKER_LIFETIMES

local fix, name = partition.inputs()
fix = fix == "1"

local faults, position = {}, schedule.position()
local read_until = position == head.id and math.huge or head.split(position)

--- Notes a fault, and says whether to mend it.
---@param kind string
---@return boolean mend
local function found(kind)
  faults[#faults + 1] = kind
  return fix
end

--- Gives an index the expiry that its longest session needs.
---@param index_key string
---@param raw string the record of one of its sessions
local function restore_expiry(index_key, raw)
  local needed_until = 0
  for _, id in ipairs(redis.call("ZRANGE", index_key, "0", "-1")) do
    needed_until = math.max(needed_until, index.needed_until(records.try_read_start(id) or raw))
  end
  redis.call("PEXPIREAT", index_key, partition.int(needed_until))
end

---@param id string
---@param user string
---@param raw string
local function check_live(id, user, raw)
  -- A session whose creation the janitor has yet to read is not missing from the schedule. This goes by the
  -- last use, because an import often has an earlier creation time. To arm a session early does no harm.
  local consumed = struct.unpack(layout.SEEN, raw, layout.SEEN_AT) < read_until
  if consumed and not redis.call("ZSCORE", partition.schedule, id .. user) and found("unarmed") then
    schedule.arm(id, user, (record.deadline(raw)))
  end
  local kept_until = redis.call("PEXPIRETIME", partition.base .. layout.RECORD_KEY .. id)
  local timed_until = redis.call("PEXPIRETIME", partition.base .. layout.TIMER_KEY .. id)
  if (kept_until < 0 or timed_until < 0) and found("no_expiry") then
    sessions.save(id, raw)
  end
  local index_key = keys.of_user(layout.INDEX_KEY, user)
  if not realms.is_anonymous(user) and redis.call("PEXPIRETIME", index_key) < 0 and found("no_expiry") then
    restore_expiry(index_key, raw)
  end
end

---@param id string
local function check_record(id)
  local raw, unreadable = records.try_read(id)
  if unreadable then
    found("unreadable") -- which is never mended
  end
  if not raw then
    return
  end
  local user = record.user_and_secrets(raw)
  if partition.now >= record.deadline(raw) then
    if found("expired") then
      endings.reap(id, user, raw, "scan")
    end
  elseif sessions.is_unindexed(id, user) then
    if found("unindexed") then
      endings.revoke(id, user, raw, "unindexed") -- to index it again could undo a revoke-all
    end
  else
    check_live(id, user, raw)
  end
end

--- Gives the sessions without a record their end events.
---@param user string
---@return boolean more
local function check_index(user)
  local events = {}
  for _, id in ipairs(redis.call("ZRANGE", keys.of_user(layout.INDEX_KEY, user), "0", "-1")) do
    local lacks_record = redis.call("EXISTS", partition.base .. layout.RECORD_KEY .. id) == 0
    if lacks_record and #events < layout.ENDINGS_PER_SCRIPT then
      local is_deferred = redis.call("EXISTS", partition.base .. layout.CAUSE_KEY .. id) == 1
      if found(is_deferred and "expired" or "dead_entry") then
        events[#events + 1] = endings.expired(id, user, nil, "scan")
      end
    end
  end
  endings.write(events)
  return #events == layout.ENDINGS_PER_SCRIPT
end

--- The janitor and subscribers learn from the state that a partition has work. If Redis evicted the state,
--- only the next event would note the log's head there again, and a quiet partition may have none.
local function check_state()
  if not redis.call("HGET", partition.state, layout.STATE_HEAD) and found("no_state") then
    redis.call("HSET", partition.state, layout.STATE_HEAD, head.id, layout.STATE_BYTES, head.bytes)
    schedule.drop_in_doubt()
  end
end

--- Only the state tells readers and processes of an unfinished erasure, and Redis may have evicted it.
local function check_erasure()
  local is_noted = redis.call("HGET", partition.state, layout.STATE_ERASING)
  if not is_noted and redis.call("EXISTS", partition.base .. name) == 1 and found("no_state") then
    redis.call("HSET", partition.state, layout.STATE_ERASING, "1")
  end
end

local kind, rest = string.match(name, "^(.-:)(.*)$")
local more = false
if name == layout.LOG_KEY or name == layout.SCHEDULE_KEY and redis.call("EXISTS", partition.log) == 0 then
  check_state()
elseif name == layout.ERASURES_KEY or name == layout.SCRUB_ERASURES_KEY or name == layout.SCRUB_LOG_KEY
  or name == layout.SCRUB_PENDING_KEY then
  check_erasure()
elseif kind == layout.RECORD_KEY then
  check_record(rest)
elseif kind == layout.INDEX_KEY then
  more = check_index(keys.user_in(rest))
elseif kind == layout.LOCK_KEY then
  local user, lock = keys.user_in(rest), redis.call("GET", partition.base .. name)
  if fix and lock then
    lock_list.add(realms.of(user), user, lock)
  end
elseif kind == layout.LOCK_ENDS_KEY or kind == layout.LOCK_LIST_KEY then
  more = fix and lock_list.prune(rest, partition.base .. name)
elseif kind and redis.call("PEXPIRETIME", partition.base .. name) == -1 and found("no_expiry") then
  redis.call("PEXPIRE", partition.base .. name, MARKER_LIFETIMES[kind])
end
if fix and #faults > 0 then
  schedule.summarise(position)
end
return { "ok", faults, more }
