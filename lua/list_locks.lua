#!lua flags=allow-oom
-- Reads the partition's locks of the caller's realm, newest first, and takes those that have ended off the list.
-- Inputs:
--   before  string  the member of the list below which to begin; empty for the newest
--   count   int     members to look at
-- Reply:
--   members  []string
--   locks    []string
--   reached  string    the last member looked at; empty if the list has no more
local layout = require("layout")
local partition = require("partition")
local keys = require("keys")
local lock_list = require("lock_list")

local before, count = partition.inputs()

local listed = redis.call("ZRANGE", (lock_list.keys(partition.realm)), before == "" and "+" or "(" .. before, "-",
  "BYLEX", "REV", "LIMIT", "0", count)
local members, held, ended = {}, {}, {}
for _, member in ipairs(listed) do
  local user = string.sub(member, layout.TIME_BYTES + 1)
  local lock = redis.call("GET", keys.of_user(layout.LOCK_KEY, user))
  if lock and lock_list.member(user, lock) == member then
    members[#members + 1], held[#held + 1] = member, lock
  else
    ended[#ended + 1] = member
  end
end
if #ended > 0 then
  -- Rare
  lock_list.remove(partition.realm, unpack(ended))
end
return { "ok", members, held, #listed == tonumber(count) and listed[#listed] or "" }
