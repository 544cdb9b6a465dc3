-- A script knows a user by a name that begins with the realm and a separator, as in "shop\31alice".
-- Only the default realm has no such prefix. The user of an anonymous session is the prefix alone.
-- So keys and events that name a user are apart by realm, and only a lookup by id needs a check.
local layout = require("layout")
local partition = require("partition")

local realms = {}

---@param user string
---@return boolean
function realms.is_anonymous(user)
  return user == "" or string.sub(user, -1) == layout.REALM_END
end

---@param user string
---@return string realm as it begins the user's name
function realms.of(user)
  return string.sub(user, 1, string.find(user, layout.REALM_END, 1, true) or 0)
end

--- The realm check: whether the caller may know of this user's sessions and events.
---@param user string
---@return boolean
function realms.is_callers(user)
  local prefix = realms.of(user)
  return prefix == partition.realm or partition.realm == layout.ALL_REALMS
end

return realms
