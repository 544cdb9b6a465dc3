-- Reading and changing a record, the one string that holds a session. Each `with_` function
-- returns a changed copy. internal/store/format/record.go states the layout.
--
-- Lua hashes every byte of every string that it makes, so each copy of a whole record costs about as
-- much as a command. A change therefore works on the header alone, and joins the parts once.
local layout = require("layout")
local partition = require("partition")

local record = {}

--- Where the parts after the header end. The fields and the attributes follow; see lib/fields.lua.
---@param raw string
---@return integer policy_end
---@return integer user_end
---@return integer secrets_end
---@return integer client_end
function record.ends(raw)
  local policy, user, secrets, ip, agent = struct.unpack(layout.LENGTHS, raw, layout.POLICY_LENGTH_AT)
  policy = layout.HEADER_BYTES + policy
  return policy, policy + user, policy + user + secrets, policy + user + secrets + ip + agent
end

--- Whether a text begins with a header of a format that this release knows.
---@param raw string
---@return boolean
function record.has_header(raw)
  local format = #raw >= layout.HEADER_BYTES and string.byte(raw, layout.FORMAT_AT)
  return format == layout.FORMAT_VERSION or format == layout.FIRST_VERSION
end

--- The deadline rule: a session ends when it has idled, or at its absolute deadline if that is sooner.
--- A cutoff ends it before either. The cutoff is that of the caller's realm, so check the realm first.
---@param raw string
---@return integer deadline
---@return "idle"|"absolute"|"admin"|"rewind" reason
---@return integer absolute_deadline
function record.deadline(raw)
  local flags, created, seen, idle, absolute = struct.unpack(layout.FLAGS_AND_TIMES, raw, layout.FLAGS_AT)
  idle = bit.band(flags, layout.SPARE) == 0 and idle * 1000 or math.min(idle * 1000, layout.SPARE_TIME)
  idle, absolute = seen + idle, created + absolute * 1000
  local cut_at = created <= partition.cutoff and partition.cutoff > 0 and math.min(partition.cutoff, partition.now)
  if cut_at and cut_at < idle and cut_at < absolute then
    return cut_at, partition.cutoff_by_rewind == 1 and "rewind" or "admin", absolute
  elseif idle < absolute then
    return idle, "idle", absolute
  end
  return absolute, "absolute", absolute
end

--- The numbers that begin a record, up to its lengths, as they are after a change.
---@param raw string
---@param seen_now integer? the time, if the change slides the session; a clock that goes back is ignored
---@param versions integer by how much the version rises
---@param new_idle string? seconds
---@param new_absolute string? seconds
---@return string numbers
function record.numbers_after(raw, seen_now, versions, new_idle, new_absolute)
  local front, seen, idle, absolute, version = struct.unpack(layout.NUMBERS, raw)
  seen = seen_now and seen_now > seen and seen_now or seen
  return struct.pack(layout.NUMBERS, front, seen, new_idle or idle, new_absolute or absolute, version + versions)
end

---@param raw string
---@param numbers string from record.numbers_after
---@return string
function record.with_numbers(raw, numbers)
  return numbers .. string.sub(raw, #numbers + 1)
end

---@param raw string
---@param flag integer
---@return boolean
function record.has_flag(raw, flag)
  return bit.band(string.byte(raw, layout.FLAGS_AT), flag) ~= 0
end

---@param raw string a record, or any start of one that holds the flags
---@param set integer flags
---@param cleared integer flags
---@return string
function record.with_flags(raw, set, cleared)
  local flags = bit.band(bit.bor(string.byte(raw, layout.FLAGS_AT), set), bit.bnot(cleared))
  return string.sub(raw, 1, layout.FLAGS_AT - 1) .. string.char(flags) .. string.sub(raw, layout.FLAGS_AT + 1)
end

--- What the event of a change carries: a record that has only its numbers and a patch.
---@param numbers string from record.numbers_after
---@param patch string
---@return string
function record.of_change(numbers, patch)
  local has_fields = string.byte(numbers, layout.FORMAT_AT) ~= layout.FIRST_VERSION
  return numbers .. layout.NO_LENGTHS .. (has_fields and layout.NO_FIELDS or "") .. patch
end

---@param raw string
---@return string
function record.policy(raw)
  return string.sub(raw, layout.HEADER_BYTES + 1, (record.ends(raw)))
end

---@param raw string
---@return string user as lib/realms.lua explains
---@return string secrets
function record.user_and_secrets(raw)
  local policy_end, user_end, secrets_end = record.ends(raw)
  return string.sub(raw, policy_end + 1, user_end), string.sub(raw, user_end + 1, secrets_end)
end

--- Events carry a record with empty secrets.
---@param raw string
---@param secrets string
---@return string
function record.with_secrets(raw, secrets)
  local _, user_end, secrets_end = record.ends(raw)
  return string.sub(raw, 1, layout.SECRETS_LENGTH_AT - 1) .. string.char(#secrets)
    .. string.sub(raw, layout.IP_LENGTH_AT, user_end) .. secrets .. string.sub(raw, secrets_end + 1)
end

return record
