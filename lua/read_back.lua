#!lua flags=no-writes
-- Reads one user's or one session's events, newest first. It looks at every entry down to the floor, and
-- below that only at the candidates.
-- Inputs:
--   before      string    the position below which to begin; empty for the newest
--   floor       string    a position
--   user        string    whose events to return, unless a session is given
--   session     id        of the caller's realm
--   count       int       events to return at most
--   bytes       int       of events that are enough
--   candidates  []string  positions below `before` and not above the floor, newest first
-- Reply:
--   entries  [][]string
--   reached  string      the position of the last event passed
--   lost     int         always 0: what the log has dropped lies beyond its end
--   at_end   bool
local layout = require("layout")
local partition = require("partition")
local realms = require("realms")
local reader = require("reader")

local MAX_FETCH = 64
local MAX_ENTRIES = 1024
local MAX_BYTES = 1048576

local before, floor, user, session, count, bytes = partition.inputs()
local candidates = { unpack(ARGV, 8) }
count, bytes = tonumber(count), tonumber(bytes)

local found, passed, passed_bytes = {}, 0, 0

--- Keeps the wanted ones of some entries, and moves `before` past them.
---@param entries Entry[]
---@return boolean has_enough
local function pass(entries)
  for _, entry in ipairs(entries) do
    local values = entry[2]
    local size, its_user = reader.size(values), values[layout.ENTRY_USER]
    before, passed, passed_bytes = entry[1], passed + 1, passed_bytes + size
    local is_of_session = session ~= "" and values[layout.ENTRY_SESSION] == session and realms.is_callers(its_user)
    if is_of_session or session == "" and its_user == user then
      found[#found + 1], bytes = entry, bytes - size
    end
    if #found == count or bytes <= 0 or passed >= MAX_ENTRIES or passed_bytes >= MAX_BYTES then
      return true
    end
  end
  return false
end

---@return boolean at_end
local function read()
  repeat
    local fetch = math.min(MAX_FETCH, 1 + 4 * passed) -- the entries' sizes are not known beforehand
    local entries = redis.call("XREVRANGE", partition.log, before == "" and "+" or "(" .. before, "(" .. floor,
      "COUNT", partition.int(fetch))
    if pass(entries) then
      return false
    end
  until #entries < fetch
  for _, position in ipairs(candidates) do
    if pass(redis.call("XRANGE", partition.log, position, position)) then
      return false
    end
  end
  return true
end

local at_end = read()
return { "ok", reader.values(found), before, 0, at_end }
