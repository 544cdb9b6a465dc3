-- The keys that are named after a user. Redis Enterprise takes the last braces in a key as its hash tag,
-- so a user's own braces are replaced by control characters, which no id can hold.
local partition = require("partition")

local keys = {}

--- A user's index, lock or tally. One that format 1 stored with braces keeps its name while it exists.
---@param kind string such as layout.INDEX_KEY
---@param user string
---@return string
function keys.of_user(kind, user)
  local key = partition.base .. kind .. user
  if not string.find(user, "[{}]") or redis.pcall("EXISTS", key) == 1 then
    return key
  end
  return partition.base .. kind .. string.gsub(user, "[{}]", { ["{"] = "\1", ["}"] = "\2" })
end

--- The user whom the end of such a key names.
---@param name string
---@return string user
function keys.user_in(name)
  return (string.gsub(name, "[\1\2]", { ["\1"] = "{", ["\2"] = "}" }))
end

return keys
