-- Keeping the values of a private session's attributes out of its events.
local layout = require("layout")
local record = require("record")
local fields = require("fields")

local privacy = {}

--- Whether a key begins with one of the prefixes.
---@param key string
---@param prefixes table<string, true>
---@param lengths table<integer, true> of the prefixes
---@return boolean
local function has_prefix(key, prefixes, lengths)
  for length in pairs(lengths) do
    if prefixes[string.sub(key, 1, length)] then
      return true
    end
  end
  return false
end

--- The attributes with each value left empty, but for a null and for the keys that begin with a prefix.
---@param members string
---@param prefixes table<string, true>
---@return string
local function withhold(members, prefixes)
  local lengths = {}
  for prefix in pairs(prefixes) do
    lengths[#prefix] = true
  end
  local parts, from = {}, 1
  while true do
    local key_end = string.find(members, "\31", from, true)
    local member_end = key_end and string.find(members, "\30", key_end, true)
    if not member_end then
      return table.concat(parts)
    end
    local key = string.sub(members, from, key_end)
    local is_null = member_end - key_end == #"null\30" and string.sub(members, key_end + 1, member_end) == "null\30"
    local is_shown = is_null or has_prefix(key, prefixes, lengths)
    parts[#parts + 1] = is_shown and string.sub(members, from, member_end) or key .. "\30"
    from = member_end + 1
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
  local fields_end = fields.last_byte(public)
  return string.sub(public, 1, fields_end) .. withhold(string.sub(public, fields_end + 1), prefixes)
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
