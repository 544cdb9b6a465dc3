-- The last two parts of a record: its tagged fields, which format 1 lacks, and its attributes.
-- internal/store/format/fields.go states the layout.
local layout = require("layout")
local record = require("record")

local fields = {}

--- Where the fields end, and so the attributes begin. It is past the end of a record that was cut short.
---@param raw string
---@return integer
function fields.last_byte(raw)
  local _, _, _, client_end = record.ends(raw)
  if string.byte(raw, layout.FORMAT_AT) == layout.FIRST_VERSION then
    return client_end
  end
  local length_end = client_end + layout.FIELDS_LENGTH_BYTES
  return length_end > #raw and length_end or length_end + struct.unpack(layout.FIELDS_LENGTH, raw, client_end + 1)
end

---@param raw string
---@return string attributes
function fields.attributes(raw)
  return string.sub(raw, fields.last_byte(raw) + 1)
end

---@param raw string
---@param attributes string
---@return string
function fields.with_attributes(raw, attributes)
  return string.sub(raw, 1, fields.last_byte(raw)) .. attributes
end

---@param raw string
---@return string encoded all the fields, without their total length
function fields.all(raw)
  local _, _, _, client_end = record.ends(raw)
  return string.sub(raw, client_end + layout.FIELDS_LENGTH_BYTES + 1, fields.last_byte(raw))
end

--- The values of the fields that have a tag.
---@param raw string
---@param tag integer
---@return table<string, true>
---@return string[] in_order
function fields.values(raw, tag)
  local encoded, values, in_order, at = fields.all(raw), {}, {}, 1
  while at <= #encoded do
    local whole, found, value, next_at = pcall(struct.unpack, layout.FIELD, encoded, at)
    if not whole then -- a damaged field must not keep a session from ending
      break
    elseif found == tag then
      values[value], in_order[#in_order + 1] = true, value
    end
    at = next_at
  end
  return values, in_order
end

--- A copy of a record with other fields. It has today's format.
---@param raw string
---@param encoded string
---@return string
function fields.replace(raw, encoded)
  local _, _, _, client_end = record.ends(raw)
  return string.char(layout.FORMAT_VERSION) .. string.sub(raw, layout.FLAGS_AT, client_end)
    .. struct.pack(layout.FIELDS_LENGTH, #encoded) .. encoded .. fields.attributes(raw)
end

--- A record without what describes a person: its client, its attributes, and all fields but those that say
--- which application made it, and when, how and by whom it was authenticated.
---@param raw string
---@return string
function fields.impersonal(raw)
  local kept = {}
  for _, tag in ipairs({ layout.TAG_APPLICATION, layout.TAG_NAMESPACE, layout.TAG_AUTHENTICATED_AT,
    layout.TAG_AUTH_METHOD, layout.TAG_IMPERSONATOR }) do
    for _, value in ipairs(select(2, fields.values(raw, tag))) do
      kept[#kept + 1] = struct.pack(layout.FIELD, tag, #value, value)
    end
  end
  local _, _, secrets_end = record.ends(raw)
  local encoded = table.concat(kept)
  return string.char(layout.FORMAT_VERSION) .. string.sub(raw, layout.FLAGS_AT, layout.IP_LENGTH_AT - 1)
    .. string.sub(layout.NO_LENGTHS, layout.IP_LENGTH_AT - layout.POLICY_LENGTH_AT + 1)
    .. string.sub(raw, layout.HEADER_BYTES + 1, secrets_end) .. struct.pack(layout.FIELDS_LENGTH, #encoded) .. encoded
end

return fields
