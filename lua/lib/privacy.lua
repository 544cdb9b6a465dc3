-- Keeping the values of a private session's attributes out of its events.
local layout = require("layout")
local record = require("record")
local fields = require("fields")

local privacy = {}

--- The attributes with each value left empty, but for a null and for the keys that begin with a prefix.
---@param members string
---@param prefixes table<string, true>
---@return string
local function withhold(members, prefixes)
  local parts, from = {}, 1
  while true do
    local key_end = string.find(members, "\31", from, true)
    local value_end = key_end and string.find(members, "\30", key_end, true)
    if not value_end then
      return table.concat(parts)
    end
    local shown = string.sub(members, key_end + 1, key_end + 5) == "null\30"
    for prefix in pairs(prefixes) do
      shown = shown or string.sub(members, from, from + #prefix - 1) == prefix
    end
    parts[#parts + 1] = string.sub(members, from, shown and value_end - 1 or key_end) .. "\30"
    from = value_end + 1
  end
end

--- Attributes, or a patch, as the event of a live session may show them.
---@param raw string the record, or any start of it that holds the flags
---@param members string
---@return string
function privacy.shown(raw, members)
  return record.has_flag(raw, layout.PRIVATE) and withhold(members, {}) or members
end

--- A record as an event carries it: without its secrets, and without the values that it must not show.
---@param raw string
---@param is_end boolean whether the event is the session's last, which shows what an application has asked for
---@return string
function privacy.for_event(raw, is_end)
  local public = record.with_secrets(raw, "")
  if not record.has_flag(raw, layout.PRIVATE) then
    return public
  end
  local prefixes = is_end and fields.values(raw, layout.TAG_FINAL_PREFIX) or {}
  return string.sub(public, 1, fields.last_byte(public)) .. withhold(fields.attributes(public), prefixes)
end

--- A record that is private from now on.
---@param raw string
---@param final_prefix string? the attributes that its end event is to show, beside any that it shows already
---@return string
function privacy.impose(raw, final_prefix)
  if final_prefix and not fields.values(raw, layout.TAG_FINAL_PREFIX)[final_prefix] then
    local encoded = fields.all(raw) .. struct.pack(layout.FIELD, layout.TAG_FINAL_PREFIX, #final_prefix, final_prefix)
    raw = #encoded <= layout.MAX_FINAL_PREFIX_BYTES and fields.replace(raw, encoded) or raw
  end
  return record.has_flag(raw, layout.PRIVATE) and raw or record.with_flags(raw, layout.PRIVATE, 0)
end

return privacy
