#!lua flags=allow-oom
-- Checks the records, indexes and markers that a scan found, and the state if it found the log or the schedule.
-- Inputs:
--   fix    bool      whether to mend what it finds; if not, it writes nothing
--   names  []string  keys, without the part that all of the partition's keys share
-- Reply:
--   faults  []string  the kind of each fault found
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

local MARKER_LIFETIMES = layout.MARKER_LIFETIMES

local fix, names = partition.inputs() == "1", { select(2, partition.inputs()) }

local faults, position = {}, schedule.position()
local read_until = position == head.id and math.huge or head.split(position)

--- Notes a fault, and says whether to mend it.
---@param kind string
---@return boolean mend
local function found(kind)
  faults[#faults + 1] = kind
  return fix
end

---@param id string
---@param user string
---@param raw string
local function check_live(id, user, raw)
  -- A session whose creation the janitor has yet to read is not missing from the schedule. An import
  -- often dates its creation back, and seldom its last use. To arm one early does no harm.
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
    local ends = 0
    for _, other in ipairs(redis.call("ZRANGE", index_key, "0", "-1")) do
      ends = math.max(ends, index.needed_until(records.try_read_start(other) or raw))
    end
    redis.call("PEXPIREAT", index_key, partition.int(ends))
  end
end

---@param id string
local function check_record(id)
  local raw, unreadable = records.try_read(id)
  if not raw then
    return unreadable and found("unreadable") -- which is never mended
  end
  local user = record.user_and_secrets(raw)
  if partition.now >= record.deadline(raw) then
    return found("expired") and endings.reap(id, user, raw, "scan")
  elseif sessions.is_unindexed(id, user) then
    return found("unindexed") and endings.revoke(id, user, raw, "unindexed") -- indexing could undo a revoke-all
  end
  check_live(id, user, raw)
end

---@param user string
local function check_index(user)
  for _, id in ipairs(redis.call("ZRANGE", keys.of_user(layout.INDEX_KEY, user), "0", "-1")) do
    if redis.call("EXISTS", partition.base .. layout.RECORD_KEY .. id) == 0 and found("dead_entry") then
      endings.reap(id, user, nil, "scan")
    end
  end
end

--- The janitor and subscribers learn from the state that a partition has work. If Redis evicted the state,
--- only the next event would note the log's head there again, and a quiet partition may have none.
local function check_state()
  if not redis.call("HGET", partition.state, layout.STATE_HEAD) and found("no_state") then
    redis.call("HSET", partition.state, layout.STATE_HEAD, head.id, layout.STATE_BYTES, head.bytes)
    schedule.drop_in_doubt()
  end
end

for _, name in ipairs(names) do
  local kind, rest = string.match(name, "^(.-:)(.*)$")
  if name == layout.LOG_KEY or name == layout.SCHEDULE_KEY and redis.call("EXISTS", partition.log) == 0 then
    check_state()
  elseif kind == layout.RECORD_KEY then
    check_record(rest)
  elseif kind == layout.INDEX_KEY then
    check_index(keys.user_in(rest))
  elseif kind and redis.call("PEXPIRETIME", partition.base .. name) == -1 and found("no_expiry") then
    redis.call("PEXPIRE", partition.base .. name, MARKER_LIFETIMES[kind])
  end
end
if fix and #faults > 0 then
  schedule.summarise(position)
end
return { "ok", faults }
