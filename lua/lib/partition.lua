-- The keys, the clock and the settings of the partition that a script works on.
--
-- KEYS are the log and the fence, a key in the same slot that is never created. While a slot
-- moves, Redis refuses a command that names several keys of which one is missing, so a script
-- runs only while its whole partition is on one node.
--
-- The first argument packs the settings, as internal/store/format/settings.go lays them out.
-- The script's own inputs follow it.
local layout = require("layout")

local partition = {}

partition.log = KEYS[1]
partition.base = string.sub(KEYS[1], 1, -#layout.LOG_KEY - 1)
partition.state = partition.base .. layout.STATE_KEY
partition.schedule = partition.base .. layout.SCHEDULE_KEY

-- The linger and the retention are milliseconds; a retention of 0 lets no event grow too old.
-- The allowance is the bytes of events that lib/allowance.lua lets one writer cause at once; 0 counts nothing.
-- The realm is the caller's, in the form that lib/realms.lua explains.
-- The sessions of that realm that were created up to the cutoff have ended; see lib/cutoffs.lua.
-- The remark is the operator and the note that the caller gave, if any.
partition.waits, partition.deadline, partition.cutoff, partition.cutoff_by_rewind, partition.db,
  partition.linger, partition.retention, partition.allowance, partition.nonce,
  partition.realm, partition.actor, partition.remark = struct.unpack(layout.SETTINGS, ARGV[1])

local time = redis.call("TIME") -- read once, because on Redis 7.0 the clock moves during a script
partition.micros = time[1] * 1000000 + time[2]
partition.now = (partition.micros - partition.micros % 1000) / 1000

--- Begins a script, and returns its own inputs. Call it before any write.
---@return string ...
function partition.inputs()
  -- A script that the network has held up must not run once its caller has stopped waiting.
  -- It could undo a later change, as an unlock would a new lock.
  if partition.now >= partition.deadline then
    error(redis.error_reply("LATE the script reached Redis after its deadline"))
  end
  -- WAIT succeeds at once after a script that wrote nothing, as a repeated revocation does.
  -- So a script whose caller will wait for replicas always writes something.
  if partition.waits == 1 then
    redis.call("HINCRBY", partition.state, layout.STATE_WAITS, "1")
  end
  return unpack(ARGV, 2)
end

--- The options that follow the inputs. One that the caller left out, or at zero, is nil.
---@param inputs integer how many inputs the script has
---@return table<string, string>
function partition.options(inputs)
  local options = {}
  for i = inputs + 2, #ARGV, 2 do
    options[ARGV[i]] = ARGV[i + 1]
  end
  return options
end

--- Writes a number with all its digits. Lua and Redis would write a large one with an exponent.
---@param number integer
---@return string
function partition.int(number)
  return string.format("%d", number)
end

return partition
