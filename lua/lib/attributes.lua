-- Attributes are opaque here: each member is a key, byte 31, a value, byte 30.
local layout = require("layout")

local attributes = {}

--- Iterates over members. It gives each one's key with the byte 31, and the whole member.
---@param members string
---@return fun(): string?, string?
local function each(members)
  local from = 1
  return function()
    local key_end = string.find(members, "\31", from, true)
    local member_end = key_end and string.find(members, "\30", key_end, true)
    if member_end then
      local key, member = string.sub(members, from, key_end), string.sub(members, from, member_end)
      from = member_end + 1
      return key, member
    end
  end
end

--- Sets each key that the patch names; null removes one. A key that is held keeps its place.
---@param held string
---@param patch string
---@return string? merged
---@return "too_many_keys"|"too_many_bytes"|nil refusal
function attributes.merge(held, patch)
  local keys, member_of = {}, {}
  for key, member in each(held .. patch) do
    if not member_of[key] then
      keys[#keys + 1] = key
    end
    member_of[key] = member
  end
  local kept = {}
  for _, key in ipairs(keys) do
    if member_of[key] ~= key .. "null\30" then
      kept[#kept + 1] = member_of[key]
    end
  end

  local merged = table.concat(kept)
  if #kept > layout.MAX_ATTRIBUTE_KEYS then
    return nil, "too_many_keys"
  elseif #merged + #"{" > layout.MAX_ATTRIBUTE_BYTES then
    return nil, "too_many_bytes"
  end
  return merged
end

return attributes
